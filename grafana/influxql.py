"""Pieces of InfluxQL that several dashboards share.

Queries keep to what InfluxDB 1.6, 2.x and 3 all accept. None divides, because Grafana may take
the text between two slashes for a regular expression.
"""

from railwatch.connectors.queries import EPISODE_DAYS, LISTED_DAYS, STATE_DAYS


def selected(*variables: str) -> str:
    """Matches exactly the values chosen in variables that are named after their tags."""
    return " AND ".join(f'"{name}" =~ /^${{{name}:regex}}$/' for name in variables)


RUN = selected("run")
ON_TIME = "\"late\" = 'false'"
LATE = "\"late\" = 'true'"

LAST_DAY = "time > now() - 24h"
STATE_RANGE = f"time > now() - {STATE_DAYS}d"
LISTED_RANGE = f"time > now() - {LISTED_DAYS}d"
EPISODE_RANGE = f"time > now() - {EPISODE_DAYS}d"

# An empty interval stays null, so that a silence is drawn as a gap.
BUCKETS = "time($__interval)"
FAULT_TAGS = '"vehicle", "unit", "kind", "fault"'


def over_time(columns: str, measurement: str, where: str, *tags: str) -> str:
    groups = ", ".join([BUCKETS, *(f'"{tag}"' for tag in tags)])
    return (
        f'SELECT {columns} FROM "{measurement}" WHERE {where} AND $timeFilter '
        f"GROUP BY {groups} fill(null)"
    )


def open_episodes(columns: str, where: str) -> str:
    """`columns` of each fault whose latest transition left it open, however long ago."""
    latest = (
        'SELECT last("open_severity") AS "open_severity", "started_ns", "action", "evidence", '
        f'"muted", "id" AS "episode" FROM "episode" WHERE {where} AND {EPISODE_RANGE} '
        f"GROUP BY {FAULT_TAGS}"
    )
    return f'SELECT {columns} FROM ({latest}) WHERE "open_severity" > 0'


def tag_values(tag: str, measurements: str, where: str = "") -> str:
    # InfluxDB 3 looks back only a day unless told otherwise.
    conditions = " AND ".join(filter(None, [where, LISTED_RANGE]))
    return f'SHOW TAG VALUES FROM {measurements} WITH KEY = "{tag}" WHERE {conditions}'
