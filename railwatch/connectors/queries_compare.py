"""Where the verdicts of two runs differ, read one source and one page at a time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from railwatch.connectors.influx import Influx
from railwatch.connectors.points import CONCERN_NORMAL
from railwatch.connectors.queries import Row, require_runs
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import NS_PER_S

PAGE_ROWS = 20_000
_BLOCK_S = 600
_BLOCK_NS = _BLOCK_S * NS_PER_S


class Difference(msgspec.Struct):
    """Consecutive results of one source on which the runs disagree in the same way."""

    vehicle: str
    kind: str
    source: str  # the unit or drive, and for an episode its fault
    first_ns: int
    last_ns: int
    count: int
    a: str | None  # None where the run has no result
    b: str | None


class _Kind(NamedTuple):
    name: str
    measurement: str
    tags: tuple[str, ...]
    verdict: tuple[str, ...]  # the first of these fields that is not empty
    extra: tuple[str, ...] = ()


_WAVEFORM = _Kind("waveform", "diagnosis", ("unit",), ("faults", "label"), ("duration_s",))
_HEALTH = _Kind("health", "health", ("drive", "late"), ("level",))
_EPISODE = _Kind("episode", "episode", ("unit", "fault"), ("state",), ("severity",))

Span = tuple[int, int]  # the start is in it, the end is not
Source = tuple[_Kind, tuple[str, ...]]  # the vehicle, then the kind's own tags


@dataclass
class Comparison:
    """Without a bound, the time that both runs cover; without vehicles, those that both have."""

    influx: Influx
    runs: tuple[str, str]
    vehicles: Sequence[str] = ()
    start_ns: int | None = None
    end_ns: int | None = None
    compared: int = 0  # results so far

    def __post_init__(self) -> None:
        require_runs(self.influx, *self.runs)
        a, b = (self._extents(run) for run in self.runs)
        in_a, in_b = ({names[0] for _, names in extents} for extents in (a, b))
        if unknown := set(self.vehicles) - in_a - in_b:
            raise RailwatchError(f"neither run has vehicle {min(unknown)!r}")
        chosen = set(self.vehicles) or in_a & in_b
        self.left_out = [] if self.vehicles else sorted(in_a ^ in_b)
        self.span = self._span(a.values(), b.values())
        if not chosen or self.span[0] >= self.span[1]:
            raise RailwatchError("the runs share no vehicle and time in this range")
        sources = (source for source in a | b if source[1][0] in chosen)
        self.sources = sorted(sources, key=lambda source: (source[1][0], source))

    def differences(self, source: Source) -> Iterator[Difference]:
        kind, (vehicle, *names) = source
        if kind is _HEALTH:
            names = [names[0], "late" * (names[1] == "true")]
        name = " ".join(filter(None, names))
        for span in self._unsettled(source) if kind is _WAVEFORM else [self.span]:
            for (a, b), stretch in groupby(self._verdicts(source, span), itemgetter(1)):
                found = Difference(vehicle, kind.name, name, 0, 0, 0, a, b)
                for time_ns, _ in stretch:
                    found.first_ns = found.first_ns or time_ns
                    found.last_ns = time_ns
                    found.count += 1
                self.compared += found.count
                if a != b:
                    yield found

    def _span(self, a: Collection[Span], b: Collection[Span]) -> Span:
        if not (a and b):
            return 0, 0
        starts = [min(start for start, _ in spans) for spans in (a, b)]
        ends = [max(end for _, end in spans) for spans in (a, b)]
        return (
            max(starts) if self.start_ns is None else max(self.start_ns, min(starts)),
            min(ends) if self.end_ns is None else min(self.end_ns, max(ends)),
        )

    def _extents(self, run: str) -> dict[Source, Span]:
        extents = {}
        for kind in (_WAVEFORM, _HEALTH, _EPISODE):
            tags = ("vehicle", *kind.tags)
            first, last = (
                {
                    itemgetter(*tags)(row): row["time"]
                    for row in self.influx.query(
                        f'SELECT {end}("format") FROM "{kind.measurement}" WHERE "run" = $run '
                        f"GROUP BY {_quoted(tags)}",
                        {"run": run},
                    )
                }
                for end in ("first", "last")
            )
            for names in first.keys() & last.keys():
                extents[kind, names] = first[names], last[names] + 1
        return extents

    def _select(self, columns: str, source: Source, run: str, span: Span, tail: str) -> list[Row]:
        kind, names = source
        values = dict(zip(("run", "vehicle", *kind.tags), (run, *names), strict=True))
        where = " AND ".join(f'"{tag}" = ${tag}' for tag in values)
        return self.influx.query(
            f'SELECT {columns} FROM "{kind.measurement}" WHERE {where} '
            f"AND time >= {span[0]} AND time < {span[1]} {tail}",
            values,
        )

    def _unsettled(self, source: Source) -> Iterator[Span]:
        """The span, less the blocks that both runs fill with `normal` alone, or `off` alone.

        That is nearly all of a fleet's time, and the server tells it far faster than rows come.
        """
        columns = 'count("concern"), sum("duration_s"), min("concern"), max("concern")'
        blocks = f"GROUP BY time({_BLOCK_S}s) fill(none)"
        a, b = (
            {
                row["time"]: (row["max"], row["count"])
                for row in self._select(columns, source, run, self.span, blocks)
                if row["min"] == row["max"] <= CONCERN_NORMAL and abs(row["sum"] - _BLOCK_S) < 1e-6
            }
            for run in self.runs
        )
        start_ns, end_ns = self.span
        for block_ns, (_, count) in sorted(a.items() & b.items()):
            if start_ns < block_ns:
                yield start_ns, block_ns
            start_ns = block_ns + _BLOCK_NS
            self.compared += count
        if start_ns < end_ns:
            yield start_ns, end_ns

    def _windows(
        self, source: Source, side: int, span: Span
    ) -> Iterator[tuple[int, int, int, str]]:
        """The start, side, end and verdict of each result."""
        kind, _ = source
        columns = _quoted((*kind.verdict, *kind.extra))
        while True:
            page = self._select(columns, source, self.runs[side], span, f"LIMIT {PAGE_ROWS}")
            for row in page:
                verdict = row[kind.verdict[0]] or row[kind.verdict[-1]]
                if kind is _EPISODE:
                    verdict += f" ({row['severity']})"
                length_ns = round(row.get("duration_s", 0) * NS_PER_S) or 1
                yield row["time"], side, row["time"] + length_ns, verdict
            if len(page) < PAGE_ROWS:
                return
            span = page[-1]["time"] + 1, span[1]

    def _verdicts(
        self, source: Source, span: Span
    ) -> Iterator[tuple[int, tuple[str | None, str | None]]]:
        """Both runs' verdicts wherever a window of either begins: their lengths may differ."""
        ends, verdicts = [0, 0], ["", ""]
        windows = merge(self._windows(source, 0, span), self._windows(source, 1, span))
        for time_ns, beginning in groupby(windows, itemgetter(0)):
            for _, side, end_ns, verdict in beginning:
                ends[side], verdicts[side] = end_ns, verdict
            a = verdicts[0] if time_ns < ends[0] else None
            yield time_ns, (a, verdicts[1] if time_ns < ends[1] else None)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
