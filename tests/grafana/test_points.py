"""Points, as a real InfluxDB reads them back."""

import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from railwatch.connectors.points import ABSENT, final_lines
from railwatch.connectors.queries import fetch_episode
from railwatch.schemas.episodes import Excerpt
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.health import IndexHealth, Trend
from railwatch.schemas.message_limits import Refusal, check_name
from railwatch.schemas.stream import NS_PER_S
from tests.grafana.results import (
    AWKWARD_NAMES,
    ago,
    as_results,
    assessment,
    diagnosis,
    episode,
    gap,
    health_episode,
    heartbeat,
    store,
)

NAN, INF = float("nan"), float("inf")
HARD_TEXT = st.text(st.sampled_from("\\\\\"',= a#/é\n\t\u2028"), min_size=1, max_size=6)


def one_of_each(name, time_ns):
    excerpt = Excerpt(time_ns, 4096.0, {name: [1.0, 2.5]})
    index = IndexHealth(name, 61.0, 1.0, 0)
    return [
        diagnosis(name, time_ns, "sag", unit=name),
        gap(name, time_ns + NS_PER_S),
        assessment(name, time_ns, drive=name, indexes=(index,), trends=(Trend(name, 1, 2, 1, 3),)),
        episode(name, time_ns, unit=name, evidence=name, excerpt=excerpt),
    ]


def store_everything(influx):
    found = one_of_each("A", ago(60))
    store(influx, [*found, heartbeat("w", ago(0))])
    store(influx, found[:3], provisional=True)


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_names_come_back_as_they_were(influx, name):
    store(influx, one_of_each(name, ago(60)), run=name)
    rows = influx.query("SELECT * FROM /.*/")
    assert {row["run"] for row in rows} == {row["vehicle"] for row in rows} == {name}
    for key in ("drive", "code", "channel", "evidence"):
        assert {row[key] for row in rows} - {None} == {name}


def test_any_text_is_stored_and_an_accepted_name_exactly(influx):
    times = iter(range(ago(60), ago(0)))

    @given(HARD_TEXT)
    def check(text):
        time_ns = next(times)
        store(influx, [episode(text, time_ns, evidence=text)])
        (row,) = influx.query(f'SELECT * FROM "episode" WHERE time = {time_ns}')
        assert row["evidence"] == text.replace("\n", "␊").replace("\t", "␉")
        try:
            check_name(text, "vehicle")
        except Refusal:
            return
        assert row["vehicle"] == text

    check()


def test_each_field_has_one_type_and_is_always_there(influx):
    store_everything(influx)
    absent = dict.fromkeys(("rms_min_pu", "rms_max_pu", "frequency_hz"))
    odd = {"rms_v": 0, "thd_pct": NAN, "unbalance_pct": INF, "band_energies": (NAN, *[0.0] * 7)}
    warmer = IndexHealth("A", 61.5, 0.99, 0)
    later = [
        diagnosis("A", ago(0), "off", **absent, **odd),
        assessment("A", ago(0), "unknown", indexes=(warmer,), trends=(Trend("A", 1, INF, 1, NAN),)),
        health_episode("A", ago(0)),
    ]
    store(influx, later)
    for measurement in (row["name"] for row in influx.query("SHOW MEASUREMENTS")):
        rows = influx.query(f'SELECT *::field FROM "{measurement}"')
        assert None not in [value for row in rows for value in row.values()], measurement
    off = influx.query('SELECT * FROM "diagnosis"')[-1]
    assert [off[name] for name in ("rms_v", "frequency_hz", "thd_pct", "band0_ppm")] == [
        0,
        *[ABSENT] * 3,
    ]
    assert [row["value"] for row in influx.query('SELECT "value" FROM "health_index"')] == [
        61,
        61.5,
    ]


def test_different_results_never_share_series_and_time():
    time_ns = ago(60)
    excerpt = Excerpt(time_ns, 4096.0, {"va": [1.0], "vb": [1.0]})
    found = [
        *(assessment("A", time_ns, drive=d, late=x) for d in ("", "1") for x in (False, True)),
        *(diagnosis("A", time_ns, "sag", unit=unit) for unit in ("1", "2")),
        gap("A", time_ns),
        *(episode("A", time_ns, fault=fault, excerpt=excerpt) for fault in ("sag", "harmonics")),
        episode("A", time_ns + 1, "escalated", excerpt=excerpt),
        episode("A", time_ns, id="another"),
    ]
    lines = [line for run in ("live", "b") for line in final_lines(as_results(found), run)]
    assert len({(line.split()[0], line.split()[-1]) for line in lines}) == len(lines)


def test_points_do_not_depend_on_batching():
    found = [item for n in range(3) for item in one_of_each("A", ago(60) + n * NS_PER_S)]
    singly = [line for item in found for line in final_lines(as_results([item]), "live")]
    assert sorted(singly) == sorted(final_lines(as_results(found), "live"))


@pytest.mark.parametrize("duration_s", [0.125, 1, 7])
def test_a_healthy_unit_is_seen_once_a_minute_and_has_no_events(duration_s):
    step_ns = round(duration_s * NS_PER_S)
    windows = [diagnosis("A", t, duration_s=duration_s) for t in range(0, 420 * NS_PER_S, step_ns)]
    names = [line.partition(",")[0] for line in final_lines(as_results(windows), "live")]
    assert (names.count("seen"), names.count("event")) == (7, 0)


def test_lost_output_is_an_event():
    lost = msgspec.structs.replace(diagnosis("A", NS_PER_S, "off"), commanded_on=True)
    assert final_lines(as_results([lost]), "live")[1].startswith("event,")


def test_an_episode_comes_back_whole(influx):
    channels = {"va": [0.1 * n for n in range(330)], "v b": [1e-7, 311.0] * 165}
    opened = episode("A", ago(600), excerpt=Excerpt(ago(601) + 7, 4096.0, channels))
    closed = episode("A", ago(60), "closed", started_ns=opened.time_ns)
    bearing = health_episode("A", ago(60), muted=True)
    store(influx, [closed, opened, bearing])
    assert fetch_episode(influx, opened.id) == [opened, closed]
    assert fetch_episode(influx, bearing.id) == [bearing]
    with pytest.raises(RailwatchError, match="run 'other' has no episode 'A-sag'"):
        fetch_episode(influx, opened.id, "other")


def test_the_manual_lists_every_tag_and_field(influx):
    store_everything(influx)
    manual = Path(__file__).parents[2].joinpath("docs/measurements.md").read_text()
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", manual, re.DOTALL | re.MULTILINE))
    assert set(sections) == {row["name"] for row in influx.query("SHOW MEASUREMENTS")}
    for measurement, text in sections.items():
        text += "".join(sections[other] for other in re.findall(r"fields of `(\w+)`", text))
        keys = influx.query(f'SELECT * FROM "{measurement}" LIMIT 1')[0].keys() - {"time"}
        listed = set(re.findall(r"`(\w+)`", text)) | {f"band{n}_ppm" for n in range(1, 7)}
        assert keys <= listed, measurement
