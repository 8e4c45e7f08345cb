"""Waveforms in delimited text: a column for each channel, and perhaps one for time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from railwatch.connectors.recordings import stated
from railwatch.connectors.recordings.recording import Recording, Spool, Stretch, channel_names
from railwatch.connectors.recordings.timing import find_stretches
from railwatch.connectors.tables.cells import read_blocks, read_head
from railwatch.connectors.tables.layout import Layout, kind_of, layout_by_values
from railwatch.connectors.tables.numbers import LINE, NumberReader, shown
from railwatch.connectors.tables.options import ENCODING_ADVICE, UNDECODED, TextOptions
from railwatch.connectors.tables.times import read_times
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import NS_PER_S

# A column called "time" is in seconds where that gives at least this rate: in milliseconds it
# would then be half a megahertz or more. Below it, either could be meant.
MIN_RATE_FOR_BARE_SECONDS_HZ = 500
MIN_ROWS_OF_UNNAMED_AXIS = 8


@dataclass(frozen=True)
class _Axis:
    """The column that orders the samples."""

    column: int
    kind: str  # stamp, time, counter, or unknown where only its values can tell
    unit: str = ""


def read_delimited(
    path: Path,
    sample_rate_hz: float | None,
    options: TextOptions,
    progress: Callable[[float, float], None] | None,
) -> Recording:
    layout = layout_by_values(read_head(path, options), options)
    axis, columns = _find_axis(layout)
    numbers = NumberReader(layout.separator, options.decimal)
    read = columns if axis.kind in ("stamp", "unknown") else [axis.column, *columns]
    titles = {str(c): repr(layout.names[c] or f"column {c + 1}") for c in read}
    samples, times = Spool(len(read)), Spool(1, np.float64)
    clock = _Clock(options)
    notes: list[str] = []
    for block in read_blocks(path, layout, options, axis.column, notes.append, progress):
        values = numbers.read(block, titles)
        samples.append(values)
        order = clock.seconds(block, axis.column) if axis.kind == "stamp" else values[:, 0]
        if axis.kind != "unknown" and np.isnan(order).any():
            raise RailwatchError(f"line {block[LINE][int(np.isnan(order).argmax())]} has no time")
        times.append(order)

    steady = find_stretches(times) if axis.kind != "unknown" or len(columns) > 1 else None
    if axis.kind == "unknown":
        if steady and len(steady) <= times.length // MIN_ROWS_OF_UNNAMED_AXIS:
            columns = columns[1:]
        else:
            steady = None
    header_hz = None if sample_rate_hz else stated.stated_rate_hz(layout, numbers.decimal)
    stretches = _timed(axis, steady, times.length, sample_rate_hz or header_hz, layout)
    if steady is None and axis.kind != "unknown" and times.length > 1:
        if not sample_rate_hz and axis.kind != "stamp":
            raise _uneven()
        notes.append("its times have no steady step, so holes in it can't be found")
    names, units = zip(*(stated.titles(layout, column) for column in columns), strict=True)
    if text := _text_columns(layout):
        notes.append(f"not numbers, so left out: {', '.join(map(repr, text))}")
    if any(UNDECODED in name for name in names):
        notes.append(f"a channel's name is not readable text; {ENCODING_ADVICE}")
    return Recording(
        path=path,
        channels=channel_names(names),
        units=units,
        columns=tuple(map(read.index, columns)),
        rows=samples.rows,
        stretches=stretches,
        notes=tuple(notes),
    )


def _text_columns(layout: Layout) -> list[str]:
    """A name above a number, such as an oscilloscope's `Increment`, is a setting and no column."""
    return [
        name
        for c, name in enumerate(layout.names)
        if name and not layout.units[c][-1:].isdigit() and c not in layout.value_columns
    ]


def _find_axis(layout: Layout) -> tuple[_Axis, list[int]]:
    """The best column to order the samples by, and the columns that may be channels."""
    first_row = layout.head[layout.first_line]
    axes = []
    for column in layout.value_columns:
        name, unit = stated.titles(layout, column)
        if column < len(first_row) and kind_of(first_row[column]) == "stamp":
            axes.append(_Axis(column, "stamp", "s"))
        elif stated.is_counter(name, unit):
            axes.append(_Axis(column, "counter"))
        elif (time_unit := stated.time_unit_of(name, unit)) is not None:
            axes.append(_Axis(column, "time", time_unit or stated.stated_time_unit(layout)))
    # Phases are also called R, S, T, and a neutral N: one letter names an axis only in front.
    axes = [
        axis
        for axis in axes
        if axis.column == layout.value_columns[0]
        or axis.unit
        or len(layout.names[axis.column]) != 1
        or (layout.names[axis.column] == "t" and "s" not in layout.names)
    ]
    if axes and layout.value_columns[0] == 0 and not layout.names[0] and axes[0].column:
        axes += [_Axis(0, "counter")] * any(layout.names)  # as dataframes save their row numbers
    columns = [c for c in layout.value_columns if all(c != axis.column for axis in axes)]
    if not columns:
        rows = layout.head[layout.first_line :]
        cells = (cell for row in rows for cell in row if kind_of(cell) == "text")
        odd = f": {shown(cell)} is not a number" if (cell := next(cells, None)) else ""
        raise RailwatchError(f"the table has times but no column of samples{odd}")
    if not axes:
        return _Axis(columns[0], "unknown", stated.stated_time_unit(layout)), columns
    # Of a date column and a time column, the later one tells the samples apart.
    ranks = {"time": 0, "stamp": 1, "counter": 2}
    return min(axes, key=lambda a: (ranks[a.kind], -a.column * (a.kind == "stamp"))), columns


def _timed(
    axis: _Axis,
    steady: tuple[Stretch, ...] | None,
    length: int,
    known_hz: float | None,
    layout: Layout,
) -> tuple[Stretch, ...]:
    """Stretches in seconds, from `steady`, which is in the axis's own unit."""
    if steady is None:
        if known_hz:
            return (Stretch(0, length, 0.0, known_hz),)
        if axis.kind == "unknown" or length < 2:
            raise RailwatchError("it has no time column and states no rate; give --sample-rate")
        raise _uneven()
    per_unit = steady[0].sample_rate_hz
    seconds = stated.seconds_per(axis.unit)
    if seconds and not (known_hz and math.isclose(per_unit / seconds, known_hz, rel_tol=1e-3)):
        rate = float(f"{per_unit / seconds:.12g}")
    elif known_hz:
        rate = known_hz
    elif axis.kind == "time" and not axis.unit and per_unit >= MIN_RATE_FOR_BARE_SECONDS_HZ:
        rate = per_unit
    else:
        name = layout.names[axis.column]
        advice = f", or {ENCODING_ADVICE}" * (UNDECODED in axis.unit)
        raise RailwatchError(
            f"{f'column {name!r}' if name else 'the first column'} steps by {1 / per_unit:.6g} "
            f"but states no unit of time; give --sample-rate{advice}"
        )
    return tuple(
        replace(s, start_s=s.start_s * per_unit / rate, sample_rate_hz=rate) for s in steady
    )


def _uneven() -> RailwatchError:
    return RailwatchError(
        "its times do not rise in even steps; if the samples are evenly spaced all the same, "
        "give --sample-rate"
    )


class _Clock:
    """Turns dates with times, or times of day, into seconds from the first."""

    def __init__(self, options: TextOptions) -> None:
        self._options = options
        self._origin_ns: int | None = None

    def seconds(self, block: pl.DataFrame, column: int) -> NDArray[np.float64]:
        # Only steps matter, so no date need be understood: midnight is where the clock wraps.
        of_day = "1970-01-01 " + block[str(column)].str.replace(
            r"^(?:\S*[-/.]\S*?|.* \d{4})[ T]+(\d+:)", "$1"
        )
        times_ns = read_times(of_day, block[LINE], self._options).to_numpy()
        if self._origin_ns is None:
            self._origin_ns = int(times_ns[0])
        return (times_ns - self._origin_ns) % (86_400 * NS_PER_S) / NS_PER_S
