"""Which vehicles come into the depot first.

Every range here is fixed, and only one query reads a whole day of health results. The others
read a series' last point, or a sparse measurement.
"""

from typing import Any

from grafana_foundation_sdk.builders import dashboard

from grafana.board import HEARD, board, open_episodes_table, vehicle_links
from grafana.influxql import (
    FAULT_TAGS,
    LAST_DAY,
    LISTED_RANGE,
    ON_TIME,
    RUN,
    STATE_RANGE,
    open_episodes,
)
from grafana.panels import (
    BLANK,
    GREY,
    LEVELS,
    SEVERITIES,
    age,
    coloured,
    figure,
    group_by,
    link,
    newest,
    number,
    rows,
    sort_by,
    transform,
)
from railwatch.connectors.points import ABSENT
from railwatch.connectors.queries import EPISODE_RANK_BASE, EPISODE_RANK_STEP

# How a vehicle's rows become one, once they are in order of rank.
_REDUCERS = {
    "rank": "max",
    "day": "max",
    "latest": "max",
    "open": "max",
    "heard": "max",
    "score": "firstNotNull",
    "action": "firstNotNull",
    "cause": "firstNotNull",
}


def _health(selector: str, level: str, measurements: str, since: str, tags: str) -> str:
    return (
        f'SELECT {selector}("deficit") AS "rank", "level_number" AS "{level}", "score", "action", '
        f'"contributors" AS "cause" FROM {measurements} WHERE {RUN} AND {ON_TIME} AND {since} '
        f"GROUP BY {tags}"
    )


def _heard(since: str, **constants: int) -> str:
    """A row for each vehicle heard in the range. InfluxQL can't select a bare constant."""
    columns = "".join(f', "time_s" * 0 + {value} AS "{name}"' for name, value in constants.items())
    return (
        f'SELECT last("time_s") * 1000 AS "heard"{columns} FROM {HEARD} '
        f'WHERE {RUN} AND "late" != \'true\' AND {since} GROUP BY "vehicle"'
    )


def _column(field: str) -> str:
    return f"{field} (first) ({_REDUCERS[field]})"


def _vehicles() -> Any:
    both, drives = '"health", "provisional"', '"vehicle", "drive"'
    episode = (
        f'"open_severity" * {EPISODE_RANK_STEP} + {EPISODE_RANK_BASE} AS "rank", '
        '"open_severity" AS "open", "action", "fault" AS "cause"'
    )
    # Every row has a rank, since Grafana can't sort a column with holes.
    queries = [
        _health("max", "day", '"health"', LAST_DAY, '"vehicle"'),
        _health("last", "day", both, LAST_DAY, drives),
        _health("last", "latest", both, STATE_RANGE, drives),
        f"{open_episodes(episode, RUN)} GROUP BY {FAULT_TAGS}",
        _heard(LAST_DAY, rank=ABSENT - 1, day=0),
        _heard(LISTED_RANGE, rank=ABSENT - 2, day=ABSENT, latest=ABSENT, open=0),
    ]
    steps = [
        *newest(["vehicle", "drive", "unit", "fault"], list(_REDUCERS)),
        transform("merge"),
        sort_by("vehicle", descending=False),  # so that equals keep their places between refreshes
        sort_by("rank (first)"),
        group_by(["vehicle"], {f"{field} (first)": how for field, how in _REDUCERS.items()}),
    ]
    return rows(
        "Vehicles, worst first",
        "Ranked by the worst of: any drive in the last 24 hours, its latest result, and its open "
        "episodes. A vehicle that sent nothing for 24 hours is grey and keeps its latest result.",
        queries,
        steps,
        {
            "vehicle": {"displayName": "Vehicle", "links": vehicle_links(), "custom.width": 150},
            _column("day"): coloured("Worst in 24 h", LEVELS | {ABSENT: ("silent", GREY)}),
            _column("latest"): coloured("Latest", LEVELS | BLANK),
            _column("open"): coloured("Open episode", SEVERITIES),
            _column("score"): {**figure("Lowest score", 1), "custom.width": 130},
            _column("action"): {"displayName": "Action", "custom.inspect": True},
            _column("cause"): {"displayName": "To blame"},
            _column("heard"): {**age("Last data"), "custom.width": 150},
        },
        height=16,
    )


def _events() -> Any:
    to_unit = link("Inverter", "inverter", vehicle="vehicle", unit="unit")
    return rows(
        "Faulty windows in 24 h",
        "Every waveform window that showed a fault, also those too isolated to raise an episode.",
        [
            f'SELECT count("concern") AS "windows", last("label") AS "label" FROM "event" '
            f'WHERE {RUN} AND {LAST_DAY} GROUP BY "vehicle", "unit"'
        ],
        [sort_by("windows")],
        {
            "vehicle": {"displayName": "Vehicle", "links": [to_unit]},
            "unit": {"displayName": "Unit"},
            "windows": {"displayName": "Windows"},
            "label": {"displayName": "Latest fault"},
        },
    )


def _count_vehicles(since: str) -> str:
    return (
        f'SELECT count("heard") FROM (SELECT last("time_s") AS "heard" FROM "seen" '
        f'WHERE {RUN} AND {since} GROUP BY "vehicle")'
    )


def build() -> dashboard.Dashboard:
    episodes = open_episodes('count("open_severity")', RUN)
    panels = [
        number("Vehicles", "All that have a final result.", _count_vehicles(LISTED_RANGE)),
        number("Heard in 24 h", "Vehicles with a final result.", _count_vehicles(LAST_DAY)),
        number("Episodes open", "Muted ones included.", episodes, warn_from=1),
        number(
            "Critical episodes",
            "Those that need action now.",
            f'{episodes} AND "open_severity" = 2',
            warn_from=1,
        ),
        _vehicles(),
        open_episodes_table(RUN, height=10),
        _events(),
    ]
    hidden = dashboard.TimePicker().hidden(True)
    return board("fleet", "fleet", "now-24h", [], panels).timepicker(hidden)
