"""From a topic in a depot's own shape to an explained episode, with commands alone."""

import json
import time
from contextlib import closing

import numpy as np
import pytest

from deploy.stack import write_settings
from railwatch.connectors import kafka, readings_history
from railwatch.connectors.profiles import load_profile
from railwatch.connectors.readings_history import Period, read_period
from tests.files import conftest
from tests.servers import changed
from tests.workers import running_worker, wait_for, wait_until_committed

railwatch = conftest.railwatch

HOT = 'O\'Neil "7", <script>\\列車'
VEHICLES = ("0412", "=1+2", HOT)
NOW_S = int(time.time())
TIMES_S = range(NOW_S - 3 * 3600, NOW_S, 20)
HOT_FROM_S = NOW_S - 1200


@pytest.fixture
def depot(settings, tmp_path):
    """Three hours in °F and kPa, keyed by gateway, each record twice. One axle box runs hot."""
    topic, rng = settings.kafka.readings_topic, np.random.default_rng(0)
    with closing(kafka.producer(settings.kafka)) as producer:
        for time_s in TIMES_S:
            for vehicle in VEHICLES:
                axle_f = rng.normal(200 if vehicle == HOT and time_s > HOT_FROM_S else 140, 2)
                body = {"bogies": [{"axle": axle_f}], "air": rng.normal(850, 15)}
                value = json.dumps({"head": {"train": vehicle, "sent": time_s}, "body": body})
                for gateway in rng.integers(5, size=2):
                    producer.send(
                        topic, value.encode(), b"%d" % gateway, timestamp_ms=time_s * 1000
                    )
        producer.send(topic, b"garbage")
    source = {
        "kind": "readings",
        "topics": topic,
        "format": "json",
        "vehicle": "head.train",
        "time": "head.sent",
        "values": {
            "axle box": {"path": "body.bogies.0.axle", "scale": 5 / 9, "offset": -160 / 9},
            "reservoir": {"path": "body.air", "scale": 0.01},
        },
    }
    mapped = changed(settings, sources=[source])
    write_settings(mapped, tmp_path / "railwatch.toml")
    return mapped


def test_a_foreign_topic_is_limited_watched_rescored_and_explained(
    depot, railwatch, tmp_path, capsys
):
    assert "railwatch limits --from" in railwatch("check").out
    proposed = railwatch("limits", "--from", "-1d", "-o", "own.toml")
    assert proposed.status == 0 and "1 as malformed" in proposed.err
    assert f"Vehicle {HOT} is left out: its axle box" in proposed.err
    axle = load_profile(tmp_path / "own.toml").indexes[0]
    assert axle.code == "axle box" and 50 < axle.fail_low < 60 < axle.fail_high < 70

    live = changed(depot, health={"profile": tmp_path / "own.toml"})
    write_settings(live, tmp_path / "railwatch.toml")
    assert railwatch("check").status == 0

    def fleet_in_trouble():
        fleet = railwatch("status", "--json").lines
        return len(fleet) == 3 and fleet[0]["episodes"] and fleet

    with running_worker(live, tmp_path) as worker:
        worst, *others = wait_for(fleet_in_trouble, worker)
        wait_for(lambda: railwatch("rejected", "--json").lines, worker)
        wait_until_committed(live, worker)
    capsys.readouterr()  # the worker's log
    assert (worst["vehicle"], worst["level"]) == (HOT, "worse")
    assert not any(vehicle["episodes"] for vehicle in others)
    assert [row["cause"] for row in railwatch("rejected", "--json").lines] == ["malformed"]
    explained = railwatch("explain", worst["episodes"][0]["id"], "--report", "why.html")
    assert HOT in explained.out and "axle box" in explained.out
    assert "<script>\\" not in (tmp_path / "why.html").read_text()

    railwatch("limits", "--from", "-1d", "--vehicle", HOT, "-o", "own.toml")  # hot is now usual
    backfill = ("backfill", "--from", "-1d", "--vehicle", HOT, "--state-dir", "state")
    assert "--run" in railwatch(*backfill).err
    assert railwatch(*backfill, "--run", "lenient").status == 0
    differences = railwatch("compare", "live", "lenient", "--json").lines
    assert {found["vehicle"] for found in differences} == {HOT}
    assert "worse" in {found["a"] for found in differences}


def test_a_period_is_read_once_or_sampled_evenly(depot, monkeypatch):
    def read(from_s, to_s):
        period = Period(from_s * 10**9, to_s * 10**9)
        return read_period(depot, period, ["C43"], print, lambda done, total: None)

    batch = read(TIMES_S[10], TIMES_S[20])
    assert batch.codes == ("axle box", "reservoir")
    assert batch.vehicles == [vehicle for vehicle in sorted(VEHICLES) for _ in range(10)]
    assert (batch.times_ns // 10**9).tolist() == 3 * list(TIMES_S[10:20])

    monkeypatch.setattr(readings_history, "MAX_RECORDS", 400)
    monkeypatch.setattr(readings_history, "STRETCHES", 8)
    times_s = read(TIMES_S[0], TIMES_S[400]).times_ns // 10**9
    assert 190 < len(times_s) <= 410
    assert np.histogram(times_s, 4, (TIMES_S[0], TIMES_S[400]))[0].min() > 40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either a table, or a period"),
        (("table.csv", "--vehicle", "0412"), "either a table, or a period"),
        (("--from", "-9d", "--to", "-8d"), "no readings from"),
        (("--from", "-1d", "--vehicle", "412"), "no readings of vehicle '412'"),
    ],
)
def test_limits_say_why_they_have_nothing_to_go_on(depot, railwatch, arguments, message):
    outcome = railwatch("limits", *arguments, "-o", "own.toml")
    assert outcome.status == 1 and message in outcome.err
