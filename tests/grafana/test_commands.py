"""`railwatch status` and `railwatch compare`."""

import json

import pytest
from typer.testing import CliRunner

from railwatch.cli.main import app
from railwatch.connectors import queries_compare
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import NS_PER_S
from railwatch.schemas.times import format_time
from tests.grafana.results import (
    AWKWARD_NAMES,
    DAY,
    HOUR,
    MINUTE,
    ago,
    assessment,
    diagnosis,
    episode,
    store,
)


@pytest.fixture
def railwatch(database, config_file):
    def run(*arguments):
        command = [*arguments, "--config", str(config_file(database))]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def differences(result):
    return [(row["source"], row["a"], row["b"], row["count"]) for row in records(result)]


def windows(start_ns, labels, vehicle="A", duration_s=1):
    return [
        diagnosis(vehicle, start_ns + round(n * duration_s * NS_PER_S), label, "aux1", duration_s)
        for n, label in enumerate(labels)
        if label
    ]


def test_status_gives_action_episodes_and_age(influx, railwatch):
    sag = episode("B", ago(HOUR), muted=True)
    store(influx, [assessment("A", ago(3 * DAY), "bad"), assessment("B", ago(5 * MINUTE)), sag])
    store(influx, [diagnosis("new", ago(7)), episode("A", ago(DAY), "closed")])
    b, a, new = records(railwatch("status", "--json"))
    assert (b["action"], b["episodes"][0]["id"], b["silent"]) == ("repair sag", sag.id, False)
    assert (a["level"], a["score"], a["silent"], a["episodes"]) == ("bad", 25, True, [])
    assert 3 * DAY <= a["age_s"] < 3 * DAY + 2 * MINUTE
    assert (new["level"], new["last_data"]) == (None, format_time(ago(7)))
    table = railwatch("status").stdout
    assert all(text in table for text in ("silent", "3 d ago", "critical (muted)", sag.id))


def test_status_prints_names_as_text(influx, railwatch):
    store(influx, [assessment(name, ago(HOUR)) for name in [*AWKWARD_NAMES, "\u202eright to left"]])
    table = railwatch("status").stdout
    assert all(name in table for name in AWKWARD_NAMES) and "\u202e" not in table


def test_status_of_nothing(influx, railwatch):
    result = railwatch("status", "--json")
    assert result.stdout == "" and "no results" in result.stderr
    store(influx, [assessment("A", ago(HOUR))])
    with pytest.raises(RailwatchError, match="no results of run 'lve'; it has live"):
        railwatch("status", "--run", "lve")


def test_compare_finds_each_stretch_that_differs(influx, railwatch, monkeypatch):
    monkeypatch.setattr(queries_compare, "PAGE_ROWS", 250)
    start_ns = ago(2 * HOUR) // (600 * NS_PER_S) * 600 * NS_PER_S
    live = ["normal"] * 3000 + ["off"] * 600 + ["sag"] * 5
    other = live.copy()
    other[700:1100] = ["harmonics"] * 400
    live[1900] = other[1901] = None
    other[3000:3600] = ["normal"] * 600
    for run, labels, level in (("live", live, "good"), ("b", other, "bad")):
        health = [assessment("A", start_ns), assessment("A", start_ns + 60 * NS_PER_S, level)]
        store(influx, [*windows(start_ns, labels), *health], run)
    store(influx, [episode("A", start_ns + 705 * NS_PER_S, fault="harmonics")], "b")
    result = railwatch("compare", "live", "b", "--json")
    assert differences(result) == [
        ("aux1 harmonics", None, "open (critical)", 1),
        ("", "good", "bad", 1),
        ("aux1", "normal", "harmonics", 400),
        ("aux1", None, "normal", 1),
        ("aux1", "normal", None, 1),
        ("aux1", "off", "normal", 600),
    ]
    harmonics = records(result)[2]
    assert [harmonics["first"], harmonics["last"]] == [
        format_time(start_ns + n * NS_PER_S) for n in (700, 1099)
    ]
    assert "1,004 of 3,608 results differ" in result.stderr
    assert "harmonics" in railwatch("compare", "live", "b").stdout
    since, until = (format_time(start_ns + n * NS_PER_S) for n in (1000, 1500))
    within = railwatch("compare", "live", "b", "--json", "--from", since, "--to", until)
    assert differences(within) == [("aux1", "normal", "harmonics", 100)]


def test_compare_keeps_to_what_both_runs_cover(influx, railwatch):
    name = AWKWARD_NAMES[1]
    store(influx, [assessment(v, ago(n * HOUR)) for v in (name, "B") for n in range(1, 6)])
    store(influx, [assessment(name, ago(n * HOUR)) for n in (2, 3)], "b")
    result = railwatch("compare", "live", "b")
    assert result.stdout == "" and "0 of 2 results" in result.stderr and "them: B." in result.stderr
    chosen = railwatch("compare", "live", "b", "--vehicle", "B", "--from", "1600-01-01", "--json")
    assert differences(chosen) == [("", "better", None, 4)]


def test_compare_runs_whose_windows_differ_in_length(influx, railwatch):
    store(influx, windows(ago(HOUR), ["normal", "sag", "normal"]))
    store(influx, windows(ago(HOUR), ["normal"] * 5 + ["sag"] * 3 + ["normal"] * 4, "A", 0.25), "b")
    assert differences(railwatch("compare", "live", "b", "--json")) == [
        ("aux1", "sag", "normal", 1)
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nope"], "no results of run 'nope'; it has b, live"),
        (["b", "--vehicle", "Z"], "neither run has vehicle 'Z'"),
        (["b", "--from", "now"], "share no vehicle and time"),
        (["b", "--to", "soon"], "'soon' is not a time"),
    ],
)
def test_compare_names_what_is_wrong(influx, railwatch, arguments, message):
    for run in ("live", "b"):
        store(influx, [assessment("A", ago(HOUR))], run)
    with pytest.raises(RailwatchError, match=message):
        railwatch("compare", "live", *arguments)
