"""The writer and queries, against the real server."""

import threading
import time

import pytest

from deploy.credentials import USER
from deploy.influx_server import InfluxServer
from deploy.server import free_ports
from railwatch.connectors.influx import (
    Influx,
    InfluxUnreachable,
    WriteAborted,
    WriteOutcome,
)
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.servers import InfluxSettings
from tests.servers import changed

DAY_NS = 86_400 * 10**9


@pytest.fixture
def influx(settings):
    with Influx(settings.influxdb) as influx:
        yield influx


def lines(count, start_ns=10**18):
    return [f"m,vehicle=v{i % 3} value={i}i {start_ns + i}" for i in range(count)]


def stored_values(influx):
    return sorted(row["value"] for row in influx.query("SELECT value FROM m"))


def test_many_batches_are_stored_and_a_large_result_comes_back_whole(influx):
    assert influx.write(lines(36_001)) == WriteOutcome(stored=36_001)
    rows = influx.query("SELECT value FROM m GROUP BY vehicle")
    assert sorted(rows, key=lambda row: row["time"]) == [
        {"vehicle": f"v{i % 3}", "time": 10**18 + i, "value": i} for i in range(36_001)
    ]


def test_bound_parameters_stay_text(influx):
    name = "Tåg'; DROP MEASUREMENT m --"
    influx.write([f'm note="{name}" 1', 'm note="other" 2'])
    found = influx.query("SELECT note FROM m WHERE note = $name", {"name": name})
    assert found == [{"time": 1, "note": name}]
    assert influx.query("SELECT note FROM m WHERE note = $name", {"name": "absent"}) == []


@pytest.mark.parametrize("influxql", ["SELEKT", "SELECT mean(note) FROM m"])
def test_a_faulty_query_raises(influx, influxql):
    influx.write(['m note="text" 1'])
    with pytest.raises(RailwatchError, match="refused a query"):
        influx.query(influxql)


def test_refused_lines_are_reported_and_the_rest_stored(influx):
    bad = ["m value=NaN 1", "m,vehicle= value=1i 2", "m,vehicle=type\\ conflict"]
    good = lines(100)
    outcome = influx.write([bad[0], *good[:40], bad[1], *good[40:], bad[2]])
    assert [refused.line for refused in outcome.refused] == bad
    assert "missing tag value" in outcome.refused[1].cause
    assert outcome.stored == 100
    assert stored_values(influx) == list(range(100))


def test_a_refused_line_written_alone_stops_nothing(influx):
    assert len(influx.write(["m value=NaN 1"]).refused) == 1


def test_a_wholesale_refusal_is_fatal(influx):
    with pytest.raises(RailwatchError, match="refused all of 50 points"):
        influx.write([f"m value=NaN {i}" for i in range(50)])


def test_a_field_type_conflict_is_fatal(influx):
    influx.write(["m value=1.5 1"])
    with pytest.raises(RailwatchError, match=r"field type conflict.*influxdb\.database"):
        influx.write(["other value=1i 2", "m value=1i 2"])


def test_points_beyond_retention_are_counted_and_hide_no_other_fault(stack, settings, influx):
    stack.influx.execute(
        f"ALTER RETENTION POLICY autogen ON {settings.influxdb.database} DURATION 7d"
    )
    current, old = lines(100, time.time_ns()), lines(30, time.time_ns() - 30 * DAY_NS)
    assert influx.write(old) == WriteOutcome(beyond_retention=30)
    outcome = influx.write([*current[:50], *old, "m value=NaN 1", *current[50:]])
    assert (outcome.stored, outcome.beyond_retention, len(outcome.refused)) == (100, 30, 1)
    assert stored_values(influx) == list(range(100))


@pytest.fixture
def own_server(stack, tmp_path, monkeypatch):
    """An InfluxDB to kill, with small limits. `stack` skips the test where none is installed."""
    monkeypatch.setenv("INFLUXDB_HTTP_MAX_BODY_SIZE", "20000")
    monkeypatch.setenv("INFLUXDB_HTTP_MAX_ROW_LIMIT", "10")
    monkeypatch.setenv("INFLUXDB_DATA_MAX_VALUES_PER_TAG", "5")
    server = InfluxServer(tmp_path, free_ports(2), None)
    server.start()
    Influx(server.settings()).ensure_database()
    yield server
    server.kill()


def test_a_batch_too_large_is_split(own_server):
    influx, huge = Influx(own_server.settings()), f'm note="{"x" * 30_000}" 1'
    outcome = influx.write([*lines(3000), huge])
    assert (outcome.stored, [refused.line for refused in outcome.refused]) == (3000, [huge])
    assert stored_values(influx) == list(range(3000))


def test_a_limit_of_the_server_is_fatal(own_server):
    influx = Influx(own_server.settings())
    with pytest.raises(RailwatchError, match="max-values-per-tag"):
        for i in range(10):
            influx.write([f"m,vehicle=v{i} value=1i 1"])


def test_a_write_outlasts_an_outage(own_server):
    influx, failures = Influx(own_server.settings()), []
    influx.write(lines(10)[:5])
    own_server.kill()

    def restart_after_three(message):
        failures.append(message)
        if len(failures) == 3:
            own_server.start()

    assert influx.write(lines(10)[5:], restart_after_three).stored == 5
    assert len(failures) == 3
    assert "Connection refused" in failures[-1]
    assert stored_values(influx) == list(range(10))


def test_abort_ends_the_wait_for_a_dead_server():
    influx = Influx(InfluxSettings(url=f"http://127.0.0.1:{free_ports(1)[0]}"))
    abort = threading.Event()
    with pytest.raises(WriteAborted):
        influx.write(lines(1), lambda message: abort.set(), abort)
    with pytest.raises(InfluxUnreachable, match=r"Connection refused; check influxdb\.url"):
        influx.check()


def test_abort_does_not_cost_the_last_write_to_a_live_server(influx):
    abort = threading.Event()
    abort.set()
    assert influx.write(lines(3), abort=abort).stored == 3


def test_a_missing_retention_policy_is_retried_until_it_exists(stack, settings):
    database = settings.influxdb.database
    influx = Influx(changed(settings, influxdb={"retention_policy": "late"}).influxdb)

    def create_policy(message):
        assert "influxdb.retention_policy" in message
        stack.influx.execute(
            f"CREATE RETENTION POLICY late ON {database} DURATION INF REPLICATION 1"
        )

    assert influx.write(lines(3), create_policy).stored == 3
    assert stored_values(influx) == [0, 1, 2]


def test_check_writes_nothing_and_only_ensure_database_creates(stack, settings):
    name = f'{settings.influxdb.database} "new"'
    influx = Influx(changed(settings, influxdb={"database": name}).influxdb)
    for _ in range(2):
        with pytest.raises(RailwatchError, match=r"influxdb\.database"):
            influx.check()
    influx.ensure_database()
    influx.check()
    assert influx.query("SHOW MEASUREMENTS") == []
    stack.influx.execute(f'DROP DATABASE "{settings.influxdb.database} \\"new\\""')


def test_tls_and_a_password(secure_settings):
    influx = Influx(secure_settings.influxdb)
    influx.write(lines(3))
    assert stored_values(influx) == [0, 1, 2]


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"password": "wrong-hunter2"}, "influxdb.password"),
        ({"username": "", "password": ""}, "influxdb.username"),
        ({"username": USER}, "not authorized to write.*influxdb.username"),
        ({"database": "absent"}, "influxdb.database"),
        ({"api": "v2", "username": "", "password": "", "token": "hunter2"}, "influxdb.api"),
    ],
)
def test_a_wrong_setting_stops_a_write_and_is_named(secure_settings, keys, named):
    influx = Influx(changed(secure_settings, influxdb=keys).influxdb)
    for attempt in (influx.check, lambda: influx.write(lines(1))):
        with pytest.raises(RailwatchError, match=named) as failure:
            attempt()
        assert "hunter2" not in str(failure.value)
        assert "\n" not in str(failure.value)


@pytest.mark.parametrize(
    ("keys", "named"),
    [({"ca_file": None}, "influxdb.ca_file"), ({"retention_policy": "x"}, "retention_policy")],
)
def test_check_names_what_a_write_would_wait_on_for_ever(secure_settings, keys, named):
    with pytest.raises(RailwatchError, match=named) as failure:
        Influx(changed(secure_settings, influxdb=keys).influxdb).check()
    assert not isinstance(failure.value, InfluxUnreachable)


def test_http_to_an_https_port_blames_no_line(secure_settings):
    keys = {"url": secure_settings.influxdb.url.replace("https", "http"), "ca_file": None}
    abort = threading.Event()
    abort.set()  # the server may hang up before its 400 is read
    with pytest.raises(RailwatchError, match=r"influxdb\.url"):
        Influx(changed(secure_settings, influxdb=keys).influxdb).write(lines(1), abort=abort)
