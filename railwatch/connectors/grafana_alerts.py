"""Alert rules, in the shape of Grafana's provisioning files.

Faults page by way of episodes, which already wait for persistence and outlast a silence. A rule
reads an episode's latest transition, however old, and no rule's labels name a worker. So neither
an offline vehicle nor a restart changes what is firing.
"""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from railwatch.connectors.points import SEVERITY_NUMBERS
from railwatch.connectors.queries import EPISODE_DAYS, LISTED_DAYS
from railwatch.schemas.episodes import Mute
from railwatch.schemas.results import LIVE_RUN
from railwatch.schemas.times import datetime_ns, format_time

HEARTBEAT_MINUTES = 3
_LIVE = f"\"run\" = '{LIVE_RUN}'"
_DAY_S = 86_400
_RECENT_S = 900
_FEWEST_REJECTS = 50
_REJECTS_RISE = 3


@dataclass(frozen=True)
class Query:
    """`select` ends inside its WHERE clause."""

    select: str
    lookback_s: int
    group_by: str = ""
    outer: str = "{}"

    def influxql(self) -> str:
        # No upper bound: a vehicle whose clock is a little ahead must not be paged for late.
        inner = f"{self.select} AND time > now() - {self.lookback_s}s"
        return self.outer.format(f"{inner} GROUP BY {self.group_by}" if self.group_by else inner)


@dataclass(frozen=True)
class Rule:
    uid: str
    title: str
    summary: str
    severity: str
    queries: dict[str, Query]
    condition: str  # in Grafana's math, of each query's one number
    dashboard: str
    pending: str = "0s"
    no_data: str = "KeepLast"
    on_error: str = "KeepLast"  # one rule pages for a database that is down, not all of them


def alert_rules(mutes: Sequence[Mute], silent_hours: float, lag_records: int) -> list[Rule]:
    unmuted = "".join(f" AND {_outside(mute)}" for mute in mutes)
    return [*_fault_rules(unmuted), _silence(unmuted, silent_hours), *_worker_rules(lag_records)]


def provisioned(rule: Rule, datasource_uid: str) -> dict[str, Any]:
    def expression(name: str, **model: str) -> dict[str, Any]:
        return {"refId": name, "datasourceUid": "__expr__", "model": {"refId": name, **model}}

    data = []
    for name, query in rule.queries.items():
        series = f"{name}_series"
        model = {"rawQuery": True, "resultFormat": "time_series", "query": query.influxql()}
        data += [
            {
                "refId": series,
                "datasourceUid": datasource_uid,
                "relativeTimeRange": {"from": query.lookback_s, "to": 0},
                "model": {"refId": series, **model},
            },
            expression(name, type="reduce", reducer="last", expression=series),
        ]
    return {
        "uid": f"railwatch-{rule.uid}",
        "title": rule.title,
        "condition": "firing",
        "for": rule.pending,
        "noDataState": rule.no_data,
        "execErrState": rule.on_error,
        "labels": {"app": "railwatch", "severity": rule.severity},
        "annotations": {
            "summary": rule.summary,
            "dashboard": f"{{{{ externalURL }}}}d/railwatch-{rule.dashboard}",
        },
        "data": [*data, expression("firing", type="math", expression=rule.condition)],
    }


def _outside(mute: Mute) -> str:
    """A condition that holds for a vehicle unless `mute` covers it now."""
    # The servers' regular expressions have no atomic groups, and need none.
    patterns = [
        fnmatch.translate(pattern)[:-2].replace("(?>", "(?:").replace("/", r"\/")
        for pattern in mute.vehicles
    ]
    conditions = [f'"vehicle" !~ /^({"|".join(patterns)})$/']
    for comparison, moment in (("<", mute.start), (">=", mute.until)):
        if moment:
            conditions.append(f"now() {comparison} '{format_time(datetime_ns(moment))}'")
    return f"({' OR '.join(conditions)})"


def _fault_rules(unmuted: str) -> list[Rule]:
    def rule(uid: str, title: str, kind: str, severity: str, summary: str, board: str) -> Rule:
        latest = Query(
            f'SELECT last("alert_severity") FROM "episode" '
            f"WHERE {_LIVE} AND \"kind\" = '{kind}'{unmuted}",
            EPISODE_DAYS * _DAY_S,
            '"vehicle", "unit", "fault"',
        )
        return Rule(
            uid,
            title,
            "Vehicle {{ $labels.vehicle }}{{ with $labels.unit }}, {{ . }}{{ end }}: " + summary,
            severity,
            {"severity": latest},
            f"$severity == {SEVERITY_NUMBERS[severity]}",
            board + "?var-vehicle={{ urlquery $labels.vehicle }}",
            no_data="OK",  # a fleet without episodes
        )

    fault = "{{ $labels.fault }}"
    return [
        rule("fault-warning", "Inverter fault", "waveform", "warning", fault, "inverter"),
        rule(
            "fault-critical", "Critical inverter fault", "waveform", "critical", fault, "inverter"
        ),
        rule("health-bad", "Health bad", "health", "warning", f"{fault} is bad", "vehicle"),
        rule("health-worse", "Health worse", "health", "critical", f"{fault} is worse", "vehicle"),
    ]


def _silence(unmuted: str, hours: float) -> Rule:
    # The heartbeat is the clock, so that stopped workers don't make the whole fleet look silent.
    lookback_s = LISTED_DAYS * _DAY_S
    heard = f'SELECT last("time_s") FROM "seen" WHERE {_LIVE}{unmuted}'
    return Rule(
        "vehicle-silent",
        "Vehicle silent",
        f"Vehicle {{{{ $labels.vehicle }}}} has sent nothing for over {hours:g} hours",
        "warning",
        {
            "heard": Query(heard, lookback_s, '"vehicle"'),
            "clock": Query(f'SELECT last("time_s") FROM "worker" WHERE {_LIVE}', lookback_s),
        },
        f"$clock - $heard > {round(hours * 3600)}",
        "fleet",
        pending="30m",  # for workers that return from a long outage to catch up
    )


def _worker_rules(lag_records: int) -> list[Rule]:
    def of_workers(columns: str, lookback_s: int, group_by: str = "", outer: str = "{}") -> Query:
        return Query(f'SELECT {columns} FROM "worker" WHERE {_LIVE}', lookback_s, group_by, outer)

    # Kafka gives a lost worker's partitions to the rest, so only the loss of all of them pages.
    dead = Rule(
        "workers-dead",
        "No worker alive",
        "No railwatch worker has stored a heartbeat lately: the fleet is not being watched",
        "critical",
        {"heartbeats": of_workers('count("time_s")', HEARTBEAT_MINUTES * 60)},
        "$heartbeats < 1",
        "pipeline",
        pending="2m",
        no_data="Alerting",
        on_error="Alerting",
    )
    # A worker that has left is out of this query before the rule has finished waiting.
    least_lag = of_workers(
        'min("lag_records") AS "lag"', 300, '"worker"', 'SELECT max("lag") FROM ({})'
    )
    lagging = Rule(
        "worker-lagging",
        "Worker lagging",
        f"A railwatch worker has stayed over {lag_records:,} records behind",
        "warning",
        {"lag": least_lag},
        f"$lag > {lag_records}",
        "pipeline",
        pending="10m",
    )
    rejects = Rule(
        "rejects-rising",
        "Rejected records rising",
        "Far more records are being rejected than usual: `railwatch rejected` lists the causes",
        "warning",
        {
            "recent": of_workers('sum("rejected")', _RECENT_S),
            "day": of_workers('sum("rejected")', _DAY_S),
        },
        f"$recent >= {_FEWEST_REJECTS} && $recent * {_DAY_S // _RECENT_S} > $day * {_REJECTS_RISE}",
        "pipeline",
    )
    return [dead, lagging, rejects]
