"""Every panel, variable, annotation and alert query, on what a real worker made of a fleet.

The worker is restarted on the way, with at least ten episodes open.
"""

import json
import time
from types import SimpleNamespace

import numpy as np
import pytest

from railwatch.connectors.influx import Influx
from railwatch.connectors.queries import fetch_episode, fleet_status
from railwatch.schemas.messages import encode_reading, encode_waveform
from railwatch.schemas.stream import KINDS, NS_PER_MS, NS_PER_S
from railwatch.simulation.fleet import Fleet
from railwatch.simulation.readings import CODES
from tests.grafana.mimic import View, firing
from tests.grafana.results import DAY, HOUR, MINUTE, ago
from tests.servers import changed, temporary_settings
from tests.workers import running_worker, send, topic_values, wait_for, wait_until_committed

JUNK = 60
WORN, LOST, CUT = "worn", "lost", "cut"  # vehicles with histories that the simulator lacks


def histories():
    """A capacitor that loses 0.5% a day, a vehicle last heard five days ago, and a short chunk."""
    # Only later readings close a window, so the last of these visits goes on for a while.
    last_visit = range(4 * HOUR - MINUTE, 4 * HOUR - 10 * MINUTE, -MINUTE)
    for age_s in [*range(12 * DAY, 0, -4 * HOUR), *last_visit]:
        yield "readings", WORN, encode_reading(WORN, ago(age_s), {"C13": 88 + age_s / DAY / 2})
    for age_s in range(5 * DAY + 5 * MINUTE, 5 * DAY, -20):
        yield "readings", LOST, encode_reading(LOST, ago(age_s), {"C43": 100.0})
    for second in range(1, 150):
        samples = np.zeros((1, 2048 if second == 5 else 4096))
        time_ns = ago(HOUR - second)
        yield "waveforms", CUT, encode_waveform(CUT, "aux1", time_ns, 4096, ["va"], samples)


@pytest.fixture(scope="module")
def world(stack, rules, tmp_path_factory):
    fleet = Fleet(
        vehicles=22, faulty_share=0.8, waveform_vehicles=5, duration_s=330, start_ns=ago(600)
    )
    restart_ms = (fleet.start_ns + 290 * NS_PER_S) // NS_PER_MS
    before, after = list(histories()), [("readings", "T001", b"junk")] * JUNK
    for message in fleet.messages():
        part = before if message.timestamp < restart_ms else after
        part.append((message.kind, message.key.decode(), message.value))
    folder, pages = tmp_path_factory.mktemp("worker"), []
    with temporary_settings(stack) as fresh, Influx(fresh.influxdb) as influx:
        settings = changed(fresh, worker={"idle_timeout_s": 2, "checkpoint_interval_s": 0.5})

        def has_reported():
            idle = influx.query('SELECT last("time_s") FROM "provisional" GROUP BY "vehicle"')
            return len(idle) > fleet.vehicles and influx.query(
                f'SELECT "used" FROM "worker" WHERE time > {committed_ns}'
            )

        for part in (before, after):
            for kind in KINDS:
                pairs = [(vehicle, value) for its_kind, vehicle, value in part if its_kind == kind]
                send(settings, settings.native_topic(kind), pairs)
            with running_worker(settings, folder) as worker:
                wait_until_committed(settings, worker)
                committed_ns = time.time_ns()
                if part is after:
                    wait_for(has_reported, worker)
            pages.append({name: firing(influx, rule) for name, rule in rules.items()})
        announced = topic_values(settings, settings.kafka.episodes_topic)
        yield SimpleNamespace(
            fleet=fleet,
            influx=influx,
            pages=pages,
            announced=list(map(json.loads, announced)),
            raising={fault.vehicle: fault for fault in fleet.truth if fault.raises_episode},
        )


def planted(world, **wanted):
    found = [f for f in world.fleet.truth if all(getattr(f, k) == v for k, v in wanted.items())]
    assert found
    return found


def drawn(line):
    return [value for value in line if value is not None]


def test_no_query_is_empty(world, boards):
    everyone = [*world.fleet.names, WORN, LOST, CUT]
    for name, board in boards.items():
        chosen = {"vehicle": everyone} if name in ("vehicle", "inverter") else {}
        view = View(world.influx, board, 6 * HOUR, **chosen)
        # These vehicles name no drive, so that variable offers only "All".
        assert {key for key, options in view.options.items() if not options} <= {"drive"}, name
        assert bool(view.annotations()) == bool(chosen)
        for title in (panel["title"] for panel in board["panels"]):
            assert all(map(world.influx.query, view.queries(title))), (name, title)


def test_the_fleet_dashboard(world, boards):
    view = View(world.influx, boards["fleet"])
    rows = {row["Vehicle"]: row for row in view.table("Vehicles, worst first")}
    assert list(rows) == [status.vehicle for status in fleet_status(world.influx, time.time_ns())]
    assert set(list(rows)[: len(world.raising)]) == set(world.raising)
    worse = {fault.vehicle for fault in planted(world, level="worse")}
    assert set(list(rows)[: len(worse)]) == worse
    levels = {fault.vehicle: fault.level for fault in planted(world, kind="health")}
    for name in world.fleet.names:
        assert rows[name]["Worst in 24 h"] == levels.get(name, "better"), name
    for name, fault in world.raising.items():
        assert rows[name]["To blame"].split(",")[0] == (fault.index or fault.fault)
    assert rows[LOST]["Worst in 24 h"] == "silent"

    episodes = view.table("Open episodes")
    assert sorted((row["Vehicle"], row["Fault"]) for row in episodes) == [
        (name, fault.fault) for name, fault in world.raising.items()
    ]
    assert [view.number(title) for title in ("Vehicles", "Heard in 24 h", "Episodes open")] == [
        len(rows),
        len(rows) - 1,
        len(world.raising),
    ]
    assert view.number("Critical episodes") == len(worse)
    assert {
        row["Vehicle"]: row["Latest fault"] for row in view.table("Faulty windows in 24 h")
    } == {fault.vehicle: fault.fault for fault in planted(world, kind="waveform")}


def test_the_vehicle_dashboard(world, boards):
    for fault in planted(world, kind="health", raises_episode=True):
        name = fault.vehicle
        view = View(world.influx, boards["vehicle"], HOUR, vehicle=[name], code=[fault.index])
        (latest,) = view.table("Latest result")
        assert (latest["Level"], latest["To blame"]) == (fault.level, fault.index)
        levels = {row: drawn(line)[-1] for row, line in view.series("Health level").items()}
        assert {row for row, level in levels.items() if level != "better"} == {
            name,
            f"{name} {fault.fault}",
        }
        assert drawn(view.series("Score")[name])[-1] < 37.5
        indexes = view.series("Indexes")
        assert [row for row, line in indexes.items() if min(drawn(line)) < 0.25] == [
            f"{name} {fault.index}"
        ]
        assert view.options["code"] == sorted(CODES)
        worst = view.table("Indexes, worst first")[0]
        assert worst["Index"] == fault.index
        assert worst["Reading"] in view.series("Index $code")[f"{name} highest"]
        assert [row["Fault"] for row in view.table("Open episodes")] == [fault.fault]
        assert {title for title, _, _ in view.annotations()} == {fault.fault}
    (trend,) = View(world.influx, boards["vehicle"], vehicle=[WORN]).table("Trends")
    assert (trend["Index"], trend["Days left"]) == ("C13", pytest.approx(16, abs=2))


def test_the_inverter_dashboard(world, boards):
    swings = {}
    for fault in planted(world, kind="waveform"):
        unit = f"{fault.vehicle} aux1"
        view = View(world.influx, boards["inverter"], HOUR, vehicle=[fault.vehicle])
        assert set(drawn(view.series("Verdict")[unit])) == {"normal", fault.fault}
        assert {row["Verdict"] for row in view.table("Faulty windows")} == {fault.fault}
        for title in ("RMS voltage, per unit", "Frequency"):
            values = [value for line in view.series(title).values() for value in drawn(line)]
            swings[title, fault.fault] = max(values) - min(values)
        assert 0 < drawn(view.series("Harmonic distortion")[f"{unit} highest"])[0] < 8
        assert 0 <= drawn(view.series("Unbalance")[f"{unit} highest"])[0] < 2
        bands = [drawn(line)[0] for line in view.series("Band energies").values()]
        assert sum(bands) == pytest.approx(1e6, abs=8)
        episodes = [row["Episode"] for row in view.table("Open episodes")]
        assert view.options["id"] == episodes and len(episodes) == fault.raises_episode
        assert [title for title, _, _ in view.annotations()] == [fault.fault] * len(episodes)
        for episode_id in episodes:
            kept = fetch_episode(world.influx, episode_id)[0].excerpt
            assert [row["va"] for row in view.table("Excerpt of $id")] == kept.channels["va"]
    assert swings["RMS voltage, per unit", "sag"] > 0.1 > swings["Frequency", "sag"] / 10
    assert swings["Frequency", "frequency_variation"] > swings["Frequency", "sag"]
    broken = View(world.influx, boards["inverter"], vehicle=[CUT]).series("Incomplete windows")
    assert sum(drawn(broken[f"{CUT} aux1"])) == 1


def test_the_pipeline_dashboard(world, boards):
    view = View(world.influx, boards["pipeline"])
    titles = ("Workers alive", "Records behind", "Records rejected", "Points dropped")
    alive, *counts = map(view.number, titles)
    workers = view.table("Workers")
    assert (alive, counts) == (len(workers), [0, JUNK, 0]) and workers[0]["Partitions"] == 4
    totals = {
        name: sum(drawn(line))
        for title in ("Records", "Points", "Write failures", "Incomplete and late windows")
        for name, line in view.series(title).items()
    }
    assert totals["rejected"] == JUNK and totals["write failures"] == totals["points dropped"] == 0
    assert all(totals[name] for name in ("used", "points written", "incomplete", "late"))
    assert (
        view.series("Lag").keys() == view.series("Delay").keys() == {w["Worker"] for w in workers}
    )


def test_alerts_fire_for_the_planted_faults_alone(world):
    def instances(**wanted):
        return {(f.vehicle, f.unit, f.fault) for f in planted(world, raises_episode=True, **wanted)}

    assert world.pages[1] == {
        "fault-warning": instances(kind="waveform"),
        "fault-critical": set(),
        "health-bad": instances(level="bad"),
        "health-worse": instances(level="worse"),
        "vehicle-silent": {(LOST,)},
        "workers-dead": set(),
        "worker-lagging": set(),
        "rejects-rising": {()},
    }


def test_a_restart_with_ten_episodes_open_notifies_nobody_again(world):
    before, after = (
        {name: found for name, found in pages.items() if name.startswith(("fault", "health"))}
        for pages in world.pages
    )
    assert before == after and sum(map(len, before.values())) >= 10
    opened = [episode["vehicle"] for episode in world.announced if episode["state"] == "open"]
    assert sorted(opened) == sorted(world.raising)
