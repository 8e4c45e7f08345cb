import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

pytest_plugins = ["tests.servers"]

settings.register_profile(
    "seeded",
    phases=[Phase.explicit, Phase.generate],  # shrinking signals takes minutes
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_dir():
    """The folder of public recordings (data/) and Grafana's schemas (grafana-schemas/)."""
    folder = os.environ.get("REFERENCE_DIR")
    if not folder or not Path(folder, "data").is_dir():
        pytest.skip("public recordings and schemas are absent: set REFERENCE_DIR")
    return Path(folder).resolve()
