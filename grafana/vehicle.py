"""A vehicle's traction health: its components, the indexes to blame, and where they are heading."""

from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from grafana.board import HEARD, any_of, board, choice, episode_marks, open_episodes_table
from grafana.influxql import LATE, ON_TIME, RUN, STATE_RANGE, over_time, selected
from grafana.panels import (
    LEVELS,
    Query,
    age,
    coloured,
    figure,
    lines,
    newest,
    rows,
    sort_by,
    timeline,
)
from railwatch.connectors.grafana_files import HEALTH_INTERVAL

VEHICLES = selected("run", "vehicle")
DRIVES = selected("run", "vehicle", "drive")
CURRENT = f"{DRIVES} AND {ON_TIME}"
IDENTITY = {"vehicle": {"displayName": "Vehicle"}, "drive": {"displayName": "Drive"}}


def _latest() -> Any:
    columns = {
        "level_number": coloured("Level", LEVELS),
        "score": figure("Score", 1),
        "action": {"displayName": "Action"},
        "contributors": {"displayName": "To blame"},
        "missing": {"displayName": "Missing indexes", "custom.inspect": True},
        "Time": age("Last data"),
    }
    return rows(
        "Latest result",
        "Each drive's newest window, whatever the time range.",
        [
            'SELECT last("level_number") AS "level_number", "score", "action", "contributors", '
            f'"missing" FROM "health", "provisional" WHERE {CURRENT} AND {STATE_RANGE} '
            'GROUP BY "vehicle", "drive"'
        ],
        [*newest(list(IDENTITY), list(columns)), sort_by("level_number (first)")],
        IDENTITY | {f"{name} (first)": column for name, column in columns.items()},
        height=6,
    )


def _levels() -> Any:
    worst = 'max("level_number")'
    return timeline(
        "Health level",
        "The worst window of the chosen drives in each interval. A gap is a silence.",
        [
            Query(over_time(worst, "health", CURRENT, "vehicle"), "$tag_vehicle"),
            Query(
                over_time(worst, "health_component", CURRENT, "vehicle", "component"),
                "$tag_vehicle $tag_component",
            ),
        ],
        HEALTH_INTERVAL,
        LEVELS,
        height=8,
    )


def _scores() -> Any:
    def lowest(which: str, alias: str) -> Query:
        where = f'{DRIVES} AND {which} AND "score" >= 0'
        return Query(over_time('min("score")', "health", where, "vehicle", "drive"), alias)

    return (
        lines(
            "Score",
            "The lowest in each interval. Dots are late readings, assessed apart from the rest.",
            [
                lowest(ON_TIME, "$tag_vehicle $tag_drive"),
                lowest(LATE, "$tag_vehicle $tag_drive late"),
            ],
            HEALTH_INTERVAL,
        )
        .min(0)
        .max(100)
        .override_by_query("B", [model.DynamicConfigValue("custom.drawStyle", "points")])
    )


def _indexes() -> Any:
    lowest = over_time('min("r")', "health_index", CURRENT, "vehicle", "code")
    description = "1 is ideal and 0 is at the failure limit. The worst of the chosen drives."
    query = Query(lowest, "$tag_vehicle $tag_code")
    return lines("Indexes", description, [query], HEALTH_INTERVAL).min(0).max(1)


def _last_of_each_index(columns: str, measurement: str) -> str:
    return (
        f'SELECT {columns} FROM "{measurement}" WHERE {CURRENT} AND $timeFilter '
        'GROUP BY "vehicle", "drive", "code"'
    )


def _index_table() -> Any:
    return rows(
        "Indexes, worst first",
        "The last value of each in the time range.",
        [_last_of_each_index('last("r") AS "r", "value", "excursions"', "health_index")],
        [sort_by("r", descending=False)],
        {
            **IDENTITY,
            "code": {"displayName": "Index"},
            "r": {"displayName": "Condition", "decimals": 2},
            "value": {"displayName": "Reading", "decimals": 2},
            "excursions": {"displayName": "Samples past the limit"},
            "Time": age("As of"),
        },
        width=12,
    )


def _trends() -> Any:
    columns = 'last("days_to_limit") AS "days_to_limit", "days_low", "days_high", "slope_per_day"'
    return rows(
        "Trends",
        "Indexes in clear decline, and the days left to their failure limit when last seen so.",
        [_last_of_each_index(columns, "trend")],
        [sort_by("days_to_limit", descending=False)],
        {
            **IDENTITY,
            "code": {"displayName": "Index"},
            "days_to_limit": figure("Days left", 0),
            "days_low": figure("At least", 0),
            "days_high": figure("At most", 0),
            "slope_per_day": {"displayName": "Change a day", "decimals": 3},
            "Time": age("As of"),
        },
        width=12,
    )


def _readings() -> Any:
    where = f"{CURRENT} AND {selected('code')}"
    extremes = 'min("value") AS "lowest", max("value") AS "highest"'
    query = Query(
        over_time(extremes, "health_index", where, "vehicle", "drive"),
        "$tag_vehicle $tag_drive $col",
    )
    description = "The reading behind each window's condition, in the index's own unit."
    panel = lines("Index $code", description, [query], HEALTH_INTERVAL, width=6)
    return panel.repeat("code").repeat_direction("h").max_per_row(4)


def build() -> dashboard.Dashboard:
    variables = [
        choice("vehicle", HEARD, RUN).multi(True),
        # A drive without a name has no tag, and only a wildcard matches that.
        any_of("drive", '"health"', VEHICLES).all_value(".*"),
        any_of("code", '"health_index"', VEHICLES).label("Index"),
    ]
    panels = [
        _latest(),
        _levels(),
        _scores(),
        _indexes(),
        _index_table(),
        _trends(),
        open_episodes_table(VEHICLES, height=6),
        _readings(),
    ]
    marks = episode_marks(f"{VEHICLES} AND \"kind\" = 'health'")
    return board("vehicle", "vehicle health", "now-24h", variables, panels).annotation(marks)
