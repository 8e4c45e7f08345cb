"""The few of Grafana's transformations that the dashboards use, on frames that are lists of rows.

Set GRAFANA_NODE_MODULES to a folder that holds Grafana's own `@grafana/data`, and every result
is checked against that library too (see docs/grafana.md).
"""

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

_REDUCERS = {
    "first": lambda values: values[0],
    "firstNotNull": lambda values: next((v for v in values if v is not None), None),
    "max": lambda values: max((v for v in values if v is not None), default=None),
}


def transformed(steps, frames):
    result = frames
    for step in steps:
        result = _STEPS[step["id"]](result, **step["options"])
    if frames and (modules := os.environ.get("GRAFANA_NODE_MODULES")):
        answer = subprocess.check_output(
            ["node", Path(__file__).with_suffix(".cjs")],
            input=json.dumps({"steps": steps, "frames": frames}).encode(),
            env=os.environ | {"NODE_PATH": modules},
        )
        assert _in_order(json.loads(answer)) == _in_order(result)
    return result


def _in_order(frames):
    return [[list(row.items()) for row in frame] for frame in frames]


def _each_frame(step):
    return lambda frames, **options: [step(frame, **options) for frame in frames]


def _sort_by(frame, sort):
    field, descending = sort[0]["field"], sort[0]["desc"]
    return sorted(
        frame,
        key=lambda row: row[field].casefold() if isinstance(row[field], str) else row[field],
        reverse=descending,
    )


def _group_by(frame, fields):
    present = [name for name in frame[0] if name in fields]
    keys = [name for name in present if fields[name]["operation"] == "groupby"]
    groups = defaultdict(list)
    for row in frame:
        groups[tuple(row[key] for key in keys)].append(row)
    return [
        dict(zip(keys, values, strict=True))
        | {
            f"{name} ({reducer})": _REDUCERS[reducer]([row[name] for row in rows])
            for name in present
            for reducer in fields[name]["aggregations"]
        }
        for values, rows in groups.items()
    ]


def _merge(frames):
    """Grafana also joins rows that agree, which no reducer above can tell."""
    blank = {name: None for frame in frames for name in frame[0]}
    return [[blank | row for frame in frames for row in frame]] if frames else []


def _filter(frame, include):
    return [{name: row[name] for name in row if name in include["names"]} for row in frame]


def _organize(frame, indexByName):
    return [{name: row[name] for name in sorted(row, key=indexByName.get)} for row in frame]


def _matrix(frame, columnField, rowField, valueField, emptyValue):
    rows = defaultdict(dict)
    for row in frame:
        rows[row[rowField]][row[columnField]] = row[valueField]
    return [{f"{rowField}\\{columnField}": key} | cells for key, cells in rows.items()]


_STEPS = {
    "sortBy": _each_frame(_sort_by),
    "groupBy": _each_frame(_group_by),
    "merge": _merge,
    "filterFieldsByName": _each_frame(_filter),
    "organize": _each_frame(_organize),
    "groupingToMatrix": _each_frame(_matrix),
}
