"""What pages, and what must not."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.grafana.mimic import firing, seconds
from tests.grafana.results import (
    AWKWARD_NAMES,
    DAY,
    HOUR,
    MINUTE,
    ago,
    assessment,
    diagnosis,
    episode,
    health_episode,
    heartbeat,
    store,
)
from tests.servers import changed


@pytest.fixture
def pages(influx, rules):
    """The instances that fire, by rule, while a worker is alive."""
    store(influx, [heartbeat("w", ago(0))])

    def evaluate(rules=rules):
        found = {name: firing(influx, rule) for name, rule in rules.items()}
        return {name: it for name, it in found.items() if it not in (set(), "OK", "KeepLast")}

    return evaluate


def test_a_faulty_vehicle_that_goes_offline_keeps_firing(influx, pages):
    store(influx, [episode("A", ago(200 * DAY)), health_episode("A", ago(200 * DAY))])
    store(influx, [assessment("A", ago(200 * DAY), "worse"), assessment("B", ago(MINUTE))])
    assert pages() == {
        "fault-critical": {("A", "aux1", "sag")},
        "health-worse": {("A", "", "motor")},
    }


def test_an_episode_pages_at_its_severity_until_it_closes(influx, pages):
    store(influx, [health_episode("A", ago(3 * HOUR), severity="warning")])
    assert set(pages()) == {"health-bad"}
    store(influx, [health_episode("A", ago(2 * HOUR), "escalated")])
    assert set(pages()) == {"health-worse"}
    store(influx, [health_episode("A", ago(HOUR), "closed")])
    assert pages() == {}
    store(influx, [health_episode("A", ago(-20 * MINUTE), id="from a fast clock")])
    assert set(pages()) == {"health-worse"}


def test_a_unit_that_recovers_hides_no_other(influx, pages):
    opened = [episode("A", ago(HOUR), unit=unit, id=unit) for unit in ("aux1", "aux2")]
    also = episode("A", opened[0].time_ns, fault="harmonics", severity="warning")
    store(influx, [*opened, also, episode("A", ago(0), "closed", unit="aux1", id="aux1")])
    assert pages() == {
        "fault-critical": {("A", "aux2", "sag")},
        "fault-warning": {("A", "aux1", "harmonics")},
    }


def test_only_live_unmuted_episodes_page(influx, pages):
    store(influx, [episode("A", ago(HOUR)), assessment("A", ago(9 * DAY))], run="rescored")
    store(influx, [episode("B", ago(2 * HOUR)), episode("B", ago(HOUR), muted=True)])
    store(
        influx, [diagnosis("C", ago(MINUTE), "sag"), assessment("C", ago(60), "worse", late=True)]
    )
    assert pages() == {}


def test_a_night_or_a_weekend_of_parking_is_no_silence(influx, pages):
    heard = {"night": 9 * HOUR, "weekend": 60 * HOUR, "lost": 4 * DAY, "inverter only": 4 * DAY}
    store(influx, [assessment(name, ago(age_s)) for name, age_s in heard.items()])
    store(influx, [diagnosis("inverter only", ago(MINUTE))])
    assert pages() == {"vehicle-silent": {("lost",)}}


def test_a_muted_vehicle_pages_for_nothing_while_its_mute_lasts(influx, database, rules_for, pages):
    def day(offset):
        return datetime.now(UTC) + timedelta(days=offset)

    plain = ["shop/1", "shop/12", "T1-x-y", "over", "planned", "now", "shop", "T3-x-y"]
    for name in (*plain, *AWKWARD_NAMES):
        store(influx, [episode(name, ago(5 * DAY)), assessment(name, ago(5 * DAY))])
    mutes = [
        {"vehicles": ["shop/*", "T[12]*x*?"]},
        {"vehicles": [name.replace("[", "[[]") for name in AWKWARD_NAMES]},
        {"vehicles": ["over"], "until": day(-1)},
        {"vehicles": ["planned"], "from": day(1)},
        {"vehicles": ["now"], "from": day(-1), "until": day(1)},
    ]
    found = pages(rules_for(changed(database, episodes={"mute": mutes})))
    assert {name: {labels[0] for labels in found[name]} for name in found} == dict.fromkeys(
        ("fault-critical", "vehicle-silent"), frozenset({"over", "planned", "shop", "T3-x-y"})
    )


def test_dead_workers_page_once_and_not_for_every_vehicle(influx, rules):
    store(influx, [heartbeat("w", ago(5 * DAY)), assessment("A", ago(5 * DAY))])
    assert {name: firing(influx, rule) for name, rule in rules.items()} == {
        **dict.fromkeys(("fault-warning", "fault-critical", "health-bad", "health-worse"), "OK"),
        "vehicle-silent": set(),
        "workers-dead": "Alerting",
        "worker-lagging": "KeepLast",
        "rejects-rising": "KeepLast",
    }
    assert [name for name in rules if rules[name]["execErrState"] != "KeepLast"] == ["workers-dead"]


def test_a_worker_that_was_scaled_away_pages_nobody(influx, rules, pages):
    store(influx, [heartbeat("gone", ago(6 * MINUTE), lag_records=10**6)])
    assert pages() == {}
    lagging = rules["worker-lagging"]
    assert lagging["data"][0]["relativeTimeRange"]["from"] < seconds(lagging["for"])


def test_lag_pages_only_if_it_lasts(influx, pages):
    store(influx, [heartbeat("bursty", ago(n * MINUTE), n * 10**6) for n in range(3)])
    assert pages() == {}
    store(influx, [heartbeat("slow", ago(n * MINUTE), 50_000) for n in range(3)])
    assert set(pages()) == {"worker-lagging"}


def test_rejects_page_when_they_rise_above_the_usual(influx, pages):
    store(influx, [heartbeat("old", ago(n * MINUTE), rejected=10) for n in range(1440)])
    assert pages() == {}
    store(influx, [heartbeat("new", ago(MINUTE), rejected=500)])
    assert set(pages()) == {"rejects-rising"}
