import json
import uuid
from pathlib import Path

import pytest
import yaml

from railwatch.connectors.grafana_files import Installation, provisioning_files
from railwatch.connectors.influx import Influx
from railwatch.schemas.settings import Settings
from tests.grafana.results import this_minute
from tests.servers import changed

FOLDER = Path(__file__).parents[2] / "grafana"


@pytest.fixture(autouse=True)
def _new_present():
    this_minute.cache_clear()


@pytest.fixture(scope="session")
def boards():
    return {
        file.stem.removeprefix("railwatch-"): json.loads(file.read_text())
        for file in FOLDER.glob("dashboards/*.json")
    }


@pytest.fixture(scope="session")
def rules_for():
    def rules(settings):
        files = provisioning_files(settings, Installation("/boards"))
        (group,) = yaml.safe_load(files["provisioning/alerting/railwatch.yaml"])["groups"]
        return {rule["uid"].removeprefix("railwatch-"): rule for rule in group["rules"]}

    return rules


@pytest.fixture(scope="session")
def rules(rules_for):
    return rules_for(Settings())


@pytest.fixture
def database(stack):
    """Settings with an empty database, and no topics, which these tests don't need."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    stack.influx.execute(f'CREATE DATABASE "{name}"')
    yield changed(stack.settings(), influxdb={"database": name})
    stack.influx.execute(f'DROP DATABASE "{name}"')


@pytest.fixture
def influx(database):
    with Influx(database.influxdb) as influx:
        yield influx
