"""The same readings through a real worker, `railwatch assess` and the benchmark's peers."""

import pytest

from benchmarks.health_peer import agreement
from railwatch.schemas.times import format_time
from railwatch.simulation.fleet import Fleet
from railwatch.simulation.publish import publish
from tests.workers import final_points, run_worker


def test_the_worker_stores_what_assess_prints(settings, tmp_path, railwatch, save, capsys):
    fleet = Fleet(vehicles=10, duration_s=615, kinds=["readings"], tunnels=False)
    publish(fleet, settings)
    run_worker(settings, tmp_path)
    capsys.readouterr()  # its log
    stored = {
        (dict(series)["vehicle"], format_time(time_ns)): fields
        for (name, series, time_ns), fields in final_points(settings).items()
        if name == "health"
    }

    rows = []
    for batch in fleet.reading_batches():
        columns = batch.times_ns.tolist(), batch.vehicles, *batch.values.T.tolist()
        rows += [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    path = save("\n".join([",".join(["time", "vehicle", *batch.codes]), *rows]))
    lines = railwatch("assess", path, "--json").lines
    # The worker is still waiting for the rest of the last minute.
    last = max(line["time"] for line in lines)
    printed = {(line["vehicle"], line["time"]): line for line in lines if line["time"] < last}

    assert stored.keys() == printed.keys()
    assert len({line["level"] for line in printed.values()}) >= 3
    for key, line in printed.items():
        assert stored[key]["score"] == pytest.approx(line["score"], abs=1e-6)
        for field in ("level", "action", "incomplete", "published_level", "model_id"):
            assert stored[key][field] == line[field]
        assert stored[key]["contributors"] == ",".join(line["contributors"])


def test_the_benchmarks_peers_write_the_same_points():
    fleet = Fleet(vehicles=20, duration_s=900, kinds=["readings"], tunnels=False)
    _, same_level, same_points, _ = agreement(fleet)
    assert same_level == same_points == 1
