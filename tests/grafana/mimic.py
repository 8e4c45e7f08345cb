"""Does with a dashboard or an alert rule what Grafana would, against a real InfluxDB.

Grafana itself is not run. Variables, macros, data frames and alert expressions follow its source.
"""

import re
import time
from collections import defaultdict

from tests.grafana.transformations import transformed

NS_PER_MS = 1_000_000
MAX_POINTS = 1000
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def seconds(duration):
    return int(duration[:-1]) * _UNIT_S[duration[-1]]


def as_regex(values):
    escaped = [re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value) for value in values or [""]]
    return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"


class View:
    """A dashboard as someone has opened it. A variable left unchosen takes its default."""

    def __init__(self, influx, board, span_s=None, **chosen):
        self.influx, self.board = influx, board
        span_s = span_s or seconds(board["time"]["from"].removeprefix("now-"))
        now_ms = time.time_ns() // NS_PER_MS
        self.range_ms = now_ms - span_s * 1000, now_ms
        self.options, self.regexes = {}, {}
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                self._choose(variable, chosen.pop(variable["name"], None))
        assert not chosen, f"no such variable: {chosen}"

    def _choose(self, variable, values):
        name = variable["name"]
        rows = self.influx.query(self.expanded(variable["query"]))
        self.options[name] = options = sorted({row["value"] for row in rows})
        default = variable.get("current", {}).get("value")
        if values is not None:
            assert len(values) == 1 or variable["multi"]
            self.regexes[name] = as_regex(values)
        elif default == "$__all":
            self.regexes[name] = variable.get("allValue") or as_regex(options)
        else:
            self.regexes[name] = as_regex([default] if default in options else options[:1])

    def expanded(self, query, least_interval="1s"):
        start_ms, end_ms = self.range_ms
        interval_s = max(seconds(least_interval), (end_ms - start_ms) // 1000 // MAX_POINTS)
        query = query.replace("$timeFilter", f"time >= {start_ms}ms and time <= {end_ms}ms")
        query = query.replace("$__interval", f"{interval_s}s")
        assert not re.search(r"\$(?!/|\{\w+:regex\})", query), f"unknown macro in {query}"
        return re.sub(r"\$\{(\w+):regex\}", lambda found: self.regexes[found[1]], query)

    def panel(self, title):
        (panel,) = (panel for panel in self.board["panels"] if panel["title"] == title)
        return panel

    def queries(self, title):
        panel = self.panel(title)
        interval = panel.get("interval", "1s")
        return [self.expanded(target["query"], interval) for target in panel["targets"]]

    def table(self, title):
        """The rows that a table shows, by its column headings."""
        panel = self.panel(title)
        assert all(target["resultFormat"] == "table" for target in panel["targets"])
        frames = [self._frame(query) for query in self.queries(title)]
        frames = transformed(panel["transformations"], [frame for frame in frames if frame])
        assert len(frames) <= 1
        overrides = {
            override["matcher"]["options"]: {p["id"]: p["value"] for p in override["properties"]}
            for override in panel["fieldConfig"]["overrides"]
        }
        return [
            dict(_shown(name, value, overrides.get(name, {})) for name, value in row.items())
            for frame in frames
            for row in frame
        ]

    def series(self, title):
        """The values of each line that a chart draws, by its legend."""
        panel = self.panel(title)
        mappings = {"mappings": panel["fieldConfig"]["defaults"].get("mappings", [])}
        lines = defaultdict(list)
        for target, query in zip(panel["targets"], self.queries(title), strict=True):
            assert target["resultFormat"] == "time_series"
            tags = _grouped_tags(query)
            for row in self.influx.query(query):
                for column in row.keys() - {"time", *tags}:
                    name = re.sub(r"\$tag_(\w+)", lambda tag, r=row: r[tag[1]], target["alias"])
                    name = " ".join(name.replace("$col", column).split())
                    assert not lines[name] or lines[name][-1][0] < row["time"], f"two are {name}"
                    lines[name].append((row["time"], _shown(name, row[column], mappings)[1]))
        return {name: [value for _, value in line] for name, line in lines.items()}

    def number(self, title):
        return self.series(title).get(title, [0])[-1]

    def annotations(self):
        return [
            tuple(row[target[f"{part}Column"]] for part in ("title", "tags", "text"))
            for target in (found["target"] for found in self.board["annotations"].get("list", []))
            for row in self.influx.query(self.expanded(target["query"]))
        ]

    def _frame(self, query):
        return [{"Time": row.pop("time") // NS_PER_MS} | row for row in self.influx.query(query)]


def firing(influx, rule):
    """The label values of each instance whose condition holds, or the rule's `noDataState`."""
    series, numbers = {}, {}
    for step in rule["data"]:
        model = step["model"]
        if "query" in model:
            tags = _grouped_tags(model["query"])
            series[step["refId"]] = found = {}
            for row in influx.query(model["query"]):
                labels = tuple(row.pop(tag) for tag in tags)
                (value,) = (row[column] for column in row.keys() - {"time"})
                assert labels not in found and type(value) in (int, float)
                found[labels] = value
        elif model["type"] == "reduce":
            numbers[step["refId"]] = series[model["expression"]]
        else:
            assert (model["type"], step["refId"]) == ("math", rule["condition"])
            condition = model["expression"].replace("$", "").replace("&&", "and")
    if not all(numbers.values()):
        return rule["noDataState"]
    # A number without labels joins every other.
    instances = {labels for found in numbers.values() for labels in found if labels} or {()}
    return {
        labels
        for labels in instances
        if eval(condition, {name: n.get(labels, n.get(())) for name, n in numbers.items()})
    }


def _grouped_tags(query):
    outermost = re.search(r'GROUP BY ((?:time\(\w+\)|"\w+"|, )+)(?: fill\(\w+\))?$', query)
    return re.findall(r'"(\w+)"', outermost[1]) if outermost else []


def _shown(name, value, properties):
    words = {
        key: result["text"]
        for mapping in properties.get("mappings", [])
        for key, result in mapping["options"].items()
    }
    return properties.get("displayName", name), words.get(str(value), value)
