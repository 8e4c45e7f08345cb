from types import SimpleNamespace

import pytest

from railwatch.simulation.fleet import Fleet
from railwatch.simulation.publish import publish
from tests.servers import temporary_settings
from tests.workers import final_points, run_worker


@pytest.fixture(scope="session")
def live(stack, tmp_path_factory):
    """A fleet that a real worker has processed: leave its topics and database as they are."""
    fleet = Fleet(vehicles=12, duration_s=250, chunk_s=0.7)
    with temporary_settings(stack) as settings:
        sent = publish(fleet, settings)
        run_worker(settings, tmp_path_factory.mktemp("live"))
        yield SimpleNamespace(
            fleet=fleet, settings=settings, sent=sent, points=final_points(settings)
        )
