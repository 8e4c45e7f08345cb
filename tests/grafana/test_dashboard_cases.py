"""Situations that have misled other dashboards. `status` must rank as the dashboard does."""

import time

import pytest

from railwatch.connectors.queries import fleet_status
from railwatch.schemas.episodes import Excerpt
from railwatch.schemas.health import Trend
from railwatch.schemas.stream import NS_PER_S
from tests.grafana.mimic import View
from tests.grafana.results import (
    AWKWARD_NAMES,
    DAY,
    HOUR,
    MINUTE,
    ago,
    assessment,
    diagnosis,
    episode,
    gap,
    health_episode,
    store,
)


@pytest.fixture
def fleet(influx, boards):
    def rows(run="live"):
        shown = View(influx, boards["fleet"], run=[run]).table("Vehicles, worst first")
        assert [(row["Vehicle"], row.get("Action") or "") for row in shown] == [
            (status.vehicle, status.action) for status in fleet_status(influx, time.time_ns(), run)
        ]
        return {row["Vehicle"]: row for row in shown}

    return rows


def states(line):
    return [state for n, state in enumerate(line) if n == 0 or state != line[n - 1]]


def test_choosing_1_and_12_shows_exactly_those(influx, boards):
    names = ["1", "12", "101", "A/3"]
    store(influx, [make(name, ago(HOUR)) for name in names for make in (assessment, diagnosis)])
    health = View(influx, boards["vehicle"], vehicle=["1", "12"])
    assert health.options["vehicle"] == sorted(names)
    assert set(health.series("Score")) == {"1", "12"}
    assert set(View(influx, boards["vehicle"], vehicle=["A/3"]).series("Score")) == {"A/3"}
    inverter = View(influx, boards["inverter"], vehicle=["1", "12"])
    assert set(inverter.series("Verdict")) == {"1 aux1", "12 aux1"}


def test_awkward_names_select_only_themselves(influx, boards, fleet):
    found = [assessment(v, ago(HOUR), drive=v, score=n) for n, v in enumerate(AWKWARD_NAMES)]
    store(influx, found, run="r'/x")
    assert set(fleet("r'/x")) == set(AWKWARD_NAMES)
    for name in AWKWARD_NAMES:
        view = View(influx, boards["vehicle"], run=["r'/x"], vehicle=[name], drive=[name])
        assert list(view.series("Score")) == [" ".join(name.split() * 2)]


def test_a_silence_is_a_gap_and_shows_the_age_of_the_data(influx, boards, fleet):
    morning = [assessment("A", ago(6 * HOUR + n * MINUTE)) for n in range(30)]
    store(influx, [*morning, *(diagnosis("A", ago(6 * HOUR + n)) for n in range(120))])
    assert fleet()["A"]["Last data"] == morning[0].time_ns // 1_000_000
    store(influx, [assessment("A", ago(MINUTE * n)) for n in range(1, 6)])
    levels = View(influx, boards["vehicle"]).series("Health level")
    assert states(levels["A"])[:4] == [None, "better", None, "better"]
    verdicts = View(influx, boards["inverter"], DAY).series("Verdict")
    assert states(verdicts["A aux1"]) == [None, "normal", None]


def test_a_failed_bearing_stays_first_after_its_vehicle_parks(influx, fleet):
    day = [assessment("Z", ago(n * HOUR), "worse") for n in range(3, 12)]
    others = [assessment("A", ago(MINUTE), "good"), assessment("B", ago(MINUTE), "bad")]
    store(influx, [*day, assessment("Z", ago(MINUTE), "better"), *others])
    rows = fleet()
    assert list(rows) == ["Z", "B", "A"]
    assert [rows["Z"][column] for column in ("Worst in 24 h", "Latest", "Action", "To blame")] == [
        "worse",
        "better",
        "act on worse",
        "C41",
    ]


def test_a_silent_vehicle_is_grey_and_keeps_its_place(influx, boards, fleet):
    store(influx, [assessment("Z", ago(9 * DAY), "worse"), assessment("gone", ago(60 * DAY))])
    assert [row["Worst in 24 h"] for row in fleet().values()] == ["silent", "silent"]
    store(influx, [assessment("A", ago(MINUTE)), diagnosis("inverter only", ago(MINUTE))])
    rows = fleet()
    assert [(name, row["Worst in 24 h"], row["Latest"]) for name, row in rows.items()] == [
        ("Z", "silent", "worse"),
        ("A", "better", "better"),
        ("inverter only", "unknown", "–"),
        ("gone", "silent", "–"),
    ]


def test_the_worst_drive_speaks_for_its_vehicle(influx, fleet):
    levels = {"1": "good", "2": "bad", "3": "unknown", "4": "better"}
    store(influx, [assessment("A", ago(int(n) * MINUTE), level, n) for n, level in levels.items()])
    row = fleet()["A"]
    assert (row["Worst in 24 h"], row["Latest"], row["Lowest score"]) == ("bad", "bad", 25)


def test_an_open_inverter_episode_ranks_a_healthy_vehicle(influx, fleet):
    levels = {"A": "better", "B": "worse", "C": "ordinary", "D": "good"}
    store(influx, [assessment(name, ago(MINUTE), level) for name, level in levels.items()])
    store(
        influx,
        [
            episode("A", ago(40 * DAY), unit="aux2"),
            episode("A", ago(DAY), fault="harmonics", severity="warning"),
            episode("D", ago(2 * HOUR)),
            episode("D", ago(HOUR), "closed"),
        ],
    )
    rows = fleet()
    assert list(rows) == ["B", "A", "C", "D"]
    assert (rows["A"]["Action"], rows["A"]["To blame"]) == ("repair sag", "sag")
    assert [row["Open episode"] for row in rows.values()] == ["none", "critical", "none", "none"]


@pytest.mark.parametrize(("newer_by", "level"), [(-MINUTE, "good"), (0, "good"), (MINUTE, "worse")])
def test_a_provisional_result_counts_only_where_newer(influx, boards, fleet, newer_by, level):
    final = assessment("A", ago(HOUR), "good")
    store(influx, [final])
    time_ns = final.time_ns + newer_by * NS_PER_S
    store(influx, [assessment("A", time_ns, "worse"), gap("A", ago(0))], provisional=True)
    assert (fleet()["A"]["Worst in 24 h"], fleet()["A"]["Latest"]) == (level, level)
    assert [row["Level"] for row in View(influx, boards["vehicle"]).table("Latest result")] == [
        level
    ]


def test_a_vehicle_with_only_a_provisional_result_is_listed(influx, fleet):
    store(influx, [assessment("A", ago(MINUTE), "bad")], provisional=True)
    assert fleet()["A"]["Worst in 24 h"] == "bad"


def test_late_results_and_other_runs_leave_the_current_state_alone(influx, boards, fleet):
    final = assessment("A", ago(HOUR), "good")
    late = [assessment("A", time_ns, "worse", late=True) for time_ns in (final.time_ns, ago(60))]
    store(influx, [final, *late])
    store(influx, [assessment("A", ago(30), "worse", late=True)], provisional=True)
    store(influx, [assessment("A", ago(MINUTE), "bad"), health_episode("A", ago(0))], run="live2")
    row = fleet()["A"]
    assert (row["Worst in 24 h"], row["Latest"], row["Open episode"]) == ("good", "good", "none")
    assert fleet("live2")["A"]["Latest"] == "bad"
    scores = View(influx, boards["vehicle"]).series("Score")
    assert (set(scores["A"]), set(scores["A late"])) == ({None, 80}, {None, 0})


def test_one_faulty_second_shows_over_a_long_range(influx, boards):
    start_ns = ago(HOUR)
    labels = ["normal"] * 20 + ["sag"] + ["normal"] * 20 + ["off"]
    store(influx, [diagnosis("A", start_ns + n * NS_PER_S, x) for n, x in enumerate(labels)])
    assert "sag" in View(influx, boards["inverter"], 30 * DAY).series("Verdict")["A aux1"]
    assert View(influx, boards["fleet"]).table("Faulty windows in 24 h") == [
        {"Vehicle": "A", "Unit": "aux1", "Windows": 1, "Latest fault": "sag"}
    ]


def test_what_a_window_cannot_show_is_not_drawn(influx, boards):
    off = diagnosis("A", ago(HOUR), "off", frequency_hz=None, thd_pct=float("nan"))
    store(influx, [off, diagnosis("A", off.time_ns + NS_PER_S)])
    view = View(influx, boards["inverter"])
    assert set(view.series("Frequency")["A aux1 lowest"]) == {None, 50}
    assert view.series("Unbalance") == {}


def test_the_excerpt_has_a_column_for_each_channel(influx, boards):
    excerpt = Excerpt(ago(HOUR), 4000.0, {"va": [1.5, 2.0, 3.0], "vb": [-1.0, -2.0, -3.0]})
    store(influx, [episode("A", ago(HOUR), excerpt=excerpt), diagnosis("A", ago(HOUR))])
    assert [
        list(row.values()) for row in View(influx, boards["inverter"]).table("Excerpt of $id")
    ] == [
        [0, 1.5, -1],
        [0.25, 2, -2],
        [0.5, 3, -3],
    ]


def test_trends_are_listed_soonest_first(influx, boards):
    trends = (Trend("C13", -0.1, 90.0, 60.0, float("inf")), Trend("C41", 0.2, 12.0, 9.0, 20.0))
    store(influx, [assessment("A", ago(HOUR), trends=trends)])
    rows = View(influx, boards["vehicle"]).table("Trends")
    assert [(row["Index"], row["Days left"], row["At most"]) for row in rows] == [
        ("C41", 12, 20),
        ("C13", 90, "–"),
    ]
