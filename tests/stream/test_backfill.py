"""Backfill against what a real worker stored from the same topics."""

import json
import subprocess
from contextlib import closing

import pytest
from kafka import TopicPartition

from deploy.stack import write_settings
from railwatch.cli.moments import parse_moment
from railwatch.connectors import kafka
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.messages import encode_reading
from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.fleet import DEFAULT_START_NS
from tests.servers import changed
from tests.workers import RAILWATCH, final_points, run_worker, send, wait_for

EVER = ("--from", "2020-01-01")


@pytest.fixture
def empty(live, settings):
    """The live topics and group, with an empty database."""
    return changed(live.settings, influxdb=dict(settings.influxdb))


@pytest.fixture
def command(tmp_path):
    def build(settings, *arguments):
        config = write_settings(settings, tmp_path / "railwatch.toml")
        options = ["--config", config, "--state-dir", tmp_path / "state", "--json"]
        return [*RAILWATCH, "backfill", *options, *map(str, arguments)]

    return build


@pytest.fixture
def backfill(command):
    def run(settings, *arguments, status=0):
        done = subprocess.run(command(settings, *arguments), capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_the_whole_history_equals_live_across_processes_and_shards(live, empty, backfill):
    shares = [backfill(empty, *EVER, "--shard", "1/2", "--jobs", 2)]
    assert 0 < len(final_points(empty)) < len(live.points)
    shares.append(backfill(empty, *EVER, "--shard", "2/2"))
    assert final_points(empty) == live.points
    assert sum(json.loads(share.stdout)["used"] for share in shares) == live.sent.total()


def test_a_range_that_begins_in_mid_window_gives_its_whole_windows(live, empty, backfill):
    vehicles = {fault.vehicle for fault in live.fleet.truth}
    chosen = [word for vehicle in vehicles for word in ("--vehicle", vehicle)]
    low, high = (DEFAULT_START_NS + round(second * NS_PER_S) for second in (30.5, 200.5))
    backfill(empty, "--from", low, "--to", high, *chosen)
    found = final_points(empty)
    assert found.items() <= live.points.items()
    for name, first_s, last_s in [
        ("diagnosis", 31, 199),
        ("health", 60, 179),
        ("episode", 31, 200),
    ]:
        expected = {
            key
            for key in live.points
            if key[0] == name
            and dict(key[1])["vehicle"] in vehicles
            and first_s <= (key[2] - DEFAULT_START_NS) / NS_PER_S <= last_s
        }
        assert expected
        assert {key for key in found if key[0] == name} == expected


def test_a_mistyped_vehicle_is_an_error(empty, backfill):
    done = backfill(empty, *EVER, "--vehicle", "nobody", status=1)
    assert "no whole window of vehicle 'nobody'" in done.stderr


def test_an_interrupted_backfill_resumes(live, empty, command, backfill, tmp_path):
    with subprocess.Popen(command(empty, *EVER, "--rate", 300)) as slow:
        wait_for(lambda: list(tmp_path.glob("state/*/*.snapshot")) or slow.poll() is not None)
        slow.kill()
    assert 0 < len(final_points(empty)) < len(live.points)
    resumed = backfill(empty, *EVER)
    assert "resuming" in resumed.stderr
    assert json.loads(resumed.stdout)["used"] < live.sent.total()
    assert final_points(empty) == live.points
    assert not list(tmp_path.glob("state/*"))


def test_other_settings_need_a_run_of_their_own(live, empty, backfill):
    other = changed(empty, diagnosis={"nominal_voltage_v": 260})
    assert "--run" in backfill(other, *EVER, status=1).stderr
    backfill(other, *EVER, "--run", "v260", "--vehicle", "T001")
    assert not final_points(empty)
    points = final_points(empty, "v260")
    assert "sag" in {fields["label"] for key, fields in points.items() if key[0] == "diagnosis"}
    assert "--run" in backfill(empty, *EVER, "--run", "v260", status=1).stderr


def test_live_is_repaired_from_a_snapshot_once_retention_has_cut_the_log(
    stack, settings, backfill, tmp_path
):
    """A depot measurement from the first hour still decides the verdicts of the third."""
    topic, hour_ns = settings.kafka.readings_topic, 3600 * NS_PER_S
    messages = [
        ("A", encode_reading("A", DEFAULT_START_NS + at * 10 * NS_PER_S, values))
        for at, values in enumerate([{"C13": 79}] + [{"C43": 120}] * 1079)
    ]
    for part in (messages[:400], messages[400:]):
        send(settings, topic, part)
        run_worker(settings, tmp_path)
    from_ns = DEFAULT_START_NS + 2 * hour_ns
    expected = {key: fields for key, fields in final_points(settings).items() if key[2] >= from_ns}
    stack.influx.execute(f'DROP DATABASE "{settings.influxdb.database}"')
    with closing(kafka.consumer(settings.kafka)) as consumer:
        ends = consumer.end_offsets([TopicPartition(topic, number) for number in range(2)])
    with closing(kafka.admin(settings.kafka)) as admin:
        admin.delete_records({part: 300 for part, end in ends.items() if end})

    refused = backfill(settings, *EVER, status=1).stderr
    assert "retention has cut the range" in refused
    assert "--run" in refused
    backfill(settings, "--from", from_ns)
    assert final_points(settings) == expected
    assert {fields["level"] for key, fields in expected.items() if key[0] == "health"} == {"worse"}


def test_live_is_repaired_with_the_mutes_of_the_time(stack, settings, backfill, tmp_path):
    muted = changed(settings, episodes={"mute": [{"vehicles": ["A"], "from": "2020-01-01"}]})
    for part, in_force in enumerate([settings, muted, settings]):
        times_ns = [DEFAULT_START_NS + (300 * part + at) * NS_PER_S for at in range(0, 300, 10)]
        hot = [("A", encode_reading("A", time_ns, {"C43": 230})) for time_ns in times_ns]
        send(settings, settings.kafka.readings_topic, hot)
        run_worker(in_force, tmp_path)
    expected = final_points(settings)
    assert sorted(v["muted"] for key, v in expected.items() if key[0] == "episode") == [0, 0, 1]
    stack.influx.execute(f'DROP DATABASE "{settings.influxdb.database}"')
    backfill(changed(settings, episodes={"mute": [{"vehicles": ["*"]}]}), *EVER)
    assert final_points(settings) == expected


def test_the_first_rejection_of_each_cause_is_told(settings, backfill):
    send(settings, settings.kafka.readings_topic, [("A", b"junk")] * 3)
    assert backfill(settings, *EVER, status=1).stderr.count("JSON is malformed") == 1


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("now", 10**6),
        ("-7d", 10**6 - 604_800),
        ("now-1.5h", 10**6 - 5400),
        ("1970-01-02", 86_400),
        ("1970-01-01T02:00:01+01:00", 3601),
        ("1970-01-01 00:01", 60),
    ],
)
def test_moments(text, seconds):
    assert parse_moment(text, 10**6 * NS_PER_S) == seconds * NS_PER_S


@pytest.mark.parametrize("text", ["", "7d", "01/02/2027", "-7 days"])
def test_what_is_not_a_moment(text):
    with pytest.raises(RailwatchError, match="is not a time"):
        parse_moment(text, 0)
