"""Times the fleet dashboard's queries, the alert rules and `status` on a month of health results.

    python -m benchmarks.fleet_dashboard [--vehicles 300] [--days 30] [--drives 1] [--keep DIR]

It starts an InfluxDB of its own. Every drive reports every minute, day and night. The points are
the worker's, less the per-index and per-component ones, which no query here reads.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from deploy.influx_server import InfluxServer
from deploy.server import free_ports
from railwatch.connectors.grafana_alerts import alert_rules
from railwatch.connectors.grafana_files import Installation
from railwatch.connectors.influx import Influx
from railwatch.connectors.points import final_lines, provisional_lines, status_line
from railwatch.connectors.queries import fleet_status
from railwatch.schemas.episodes import Episode
from railwatch.schemas.health import ACTIONS, Assessment
from railwatch.schemas.results import LIVE_RUN, Results, WorkerStatus
from railwatch.schemas.stream import NS_PER_S
from tests.grafana.mimic import View

BOARD = Path(__file__).parents[1] / "grafana/dashboards/railwatch-fleet.json"
MINUTE_NS = 60 * NS_PER_S
REPEATS = 5


def days_of_lines(vehicles: int, days: int, drives: int) -> Iterator[list[str]]:
    """A vehicle's day at a time. Each day, one vehicle in thirty has an episode."""
    rng = random.Random(0)
    now_ns = time.time_ns() // MINUTE_NS * MINUTE_NS
    for day in range(days, 0, -1):
        times = [now_ns + (minute - day * 1440) * MINUTE_NS for minute in range(1440)]
        yield [status_line(WorkerStatus("w", t, 4, 0, 9, 0, 0, 9, 0, 0, 0.1)) for t in times]
        for vehicle in (f"T{number:03}" for number in range(vehicles)):
            results = Results()
            for drive in map(str, range(drives)):
                results.assessments += [
                    _good(vehicle, drive, t, rng.uniform(63, 87)) for t in times
                ]
            if rng.random() < 1 / 30:
                results.episodes = _episode(vehicle, times[0], closes=day > 3)
            parked = Results(assessments=results.assessments[::480])
            yield final_lines(results, LIVE_RUN) + provisional_lines(parked, LIVE_RUN)


def _good(vehicle: str, drive: str, time_ns: int, score: float) -> Assessment:
    verdict = "good", score, ACTIONS["good"], False, (), ("C43",)
    return Assessment(
        vehicle, drive, time_ns, False, *verdict, (), (), (), "better", "0123456789ab"
    )


def _episode(vehicle: str, start_ns: int, closes: bool) -> list[Episode]:
    identity = f"{vehicle}-{start_ns}", vehicle, "aux1", "waveform", "sag"
    return [
        Episode(
            *identity, state, start_ns + n * MINUTE_NS, start_ns, "critical", "", "", False, "m"
        )
        for n, state in enumerate(["open", "closed"][: 1 + closes])
    ]


def cpu_s(server: InfluxServer) -> float:
    ticks = Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def time_job(server: InfluxServer, name: str, job: Callable[[], object]) -> None:
    spans_s, cpu_before_s = [], cpu_s(server)
    for _ in range(REPEATS):
        started = time.perf_counter()
        job()
        spans_s.append(time.perf_counter() - started)
    print(
        f"{statistics.median(spans_s):5.2f} s median, {max(spans_s):5.2f} s slowest, "
        f"{(cpu_s(server) - cpu_before_s) / REPEATS:5.2f} s of InfluxDB's CPU: {name}"
    )


def measure(server: InfluxServer, influx: Influx, vehicles: int) -> None:
    report = partial(time_job, server)
    board = json.loads(BOARD.read_text())
    view = View(influx, board)
    assert len(view.table("Vehicles, worst first")) == vehicles
    queries = {panel["title"]: view.queries(panel["title"]) for panel in board["panels"]}
    everything = [query for panel in queries.values() for query in panel]
    defaults = Installation("")
    rules = alert_rules((), defaults.silent_hours, defaults.lag_records)
    alerts = [query.influxql() for rule in rules for query in rule.queries.values()]
    with ThreadPoolExecutor(6) as browser:
        for title, panel in (*queries.items(), ("the whole dashboard", everything)):
            report(title, lambda panel=panel: list(browser.map(influx.query, panel)))
    report("all alert rules", lambda: list(map(influx.query, alerts)))
    report("status", lambda: fleet_status(influx, time.time_ns()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--vehicles", type=int, default=300)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--drives", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="keep the database here; a later run reuses it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        server = InfluxServer(folder, free_ports(2), None)
        server.start()
        try:
            with Influx(server.settings()) as influx:
                influx.ensure_database()
                if not influx.query("SHOW MEASUREMENTS"):
                    for lines in days_of_lines(options.vehicles, options.days, options.drives):
                        influx.write(lines)
                (stored,) = influx.query('SELECT count("level_number") FROM "health"')
                print(f"{stored['count']:,} health results")
                measure(server, influx, options.vehicles)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
