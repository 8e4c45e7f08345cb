"""The workers themselves: whether they keep up, and what became of each record."""

from typing import Any

from grafana_foundation_sdk.builders import dashboard

from grafana.board import board
from grafana.influxql import LATE, RUN, over_time
from grafana.panels import Query, age, bars, lines, number, rows, sort_by
from railwatch.connectors.grafana_alerts import HEARTBEAT_MINUTES

INTERVAL = "1m"  # several heartbeats, so that a working worker leaves no interval empty


def _of_living_workers(function: str, field: str) -> str:
    return (
        f'SELECT {function}("value") FROM (SELECT last("{field}") AS "value" FROM "worker" '
        f'WHERE {RUN} AND time > now() - {HEARTBEAT_MINUTES}m GROUP BY "worker")'
    )


def _total(field: str) -> str:
    return f'SELECT sum("{field}") FROM "worker" WHERE {RUN} AND $timeFilter'


def _counts(title: str, description: str, *fields: str) -> Any:
    sums = ", ".join(f'sum("{field}") AS "{field.replace("_", " ")}"' for field in fields)
    return bars(title, description, [Query(over_time(sums, "worker", RUN), "$col")], INTERVAL)


def _peaks(title: str, description: str, field: str, unit: str) -> Any:
    query = Query(over_time(f'max("{field}")', "worker", RUN, "worker"), "$tag_worker")
    return lines(title, description, [query], INTERVAL, unit).min(0)


def _workers() -> Any:
    return rows(
        "Workers",
        "The last heartbeat of each worker in the time range.",
        [
            'SELECT last("partitions") AS "partitions", "lag_records", "delay_s" FROM "worker" '
            f'WHERE {RUN} AND $timeFilter GROUP BY "worker"'
        ],
        [sort_by("Time")],
        {
            "worker": {"displayName": "Worker"},
            "Time": age("Last heartbeat"),
            "partitions": {"displayName": "Partitions"},
            "lag_records": {"displayName": "Records behind"},
            "delay_s": {"displayName": "Delay", "unit": "s"},
        },
        height=6,
    )


def _trouble() -> Any:
    return bars(
        "Incomplete and late windows",
        "By the vehicles' own time: waveform windows that lacked samples, and late readings.",
        [
            Query(over_time('count("coverage")', "gap", RUN), "incomplete"),
            Query(over_time('count("level_number")', "health", f"{RUN} AND {LATE}"), "late"),
        ],
        INTERVAL,
    )


def build() -> dashboard.Dashboard:
    recently = f"Of the workers heard in the last {HEARTBEAT_MINUTES} minutes."
    panels = [
        number("Workers alive", recently, _of_living_workers("count", "partitions")),
        number("Records behind", recently, _of_living_workers("sum", "lag_records")),
        number("Records rejected", "`railwatch rejected` lists the causes.", _total("rejected"), 1),
        number(
            "Points dropped",
            "Refused by InfluxDB, or older than its retention.",
            _total("points_dropped"),
            warn_from=1,
        ),
        _workers(),
        _counts("Records", "Each is one of these.", "used", "duplicates", "rejected"),
        _counts("Points", "Stored in InfluxDB, or not.", "points_written", "points_dropped"),
        _peaks("Lag", "Records in Kafka that a worker has yet to read.", "lag_records", "short"),
        _peaks("Delay", "From a record's Kafka stamp until it is stored.", "delay_s", "s"),
        _counts("Write failures", "Attempts that failed and were repeated.", "write_failures"),
        _trouble(),
    ]
    return board("pipeline", "pipeline", "now-6h", [], panels)
