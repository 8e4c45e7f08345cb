"""Reads a table of readings: wide, with a column for each index, or long, with a row for each."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from railwatch.connectors.readings_table_values import KEY, CodeFor, LongValues, WideValues
from railwatch.connectors.tables.cells import MAX_HEAD_LINES, read_blocks, read_head
from railwatch.connectors.tables.errors import naming
from railwatch.connectors.tables.layout import Layout, Row, layout_by_header, split_unit
from railwatch.connectors.tables.numbers import LINE, shown
from railwatch.connectors.tables.options import ENCODING_ADVICE, UNDECODED, TextOptions
from railwatch.connectors.tables.times import read_times
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import ReadingBatch

ROWS_AT_ONCE = 8192

# The names that a column of each role may have, the most telling first.
ROLES = {
    "time": ("time", "timestamp", "datetime", "dateandtime", "timeutc", "date"),
    "date": ("date",),
    "vehicle": ("vehicle", "vehicleid", "vehicleno", "vehiclenumber", "train", "trainid"),
    "drive": ("drive", "driveid"),
    "index": ("index", "indexcode", "code", "indexname"),
    "value": ("value", "reading"),
}

Note = Callable[[str], None]


def read_readings(
    path: Path,
    options: TextOptions | None = None,
    *,
    code_for: CodeFor | None = None,
    note: Note = lambda message: None,
    progress: Callable[[float, float], None] | None = None,
) -> ReadingBatch:
    """The file's readings in order of vehicle, drive and time, with line numbers as offsets.

    `code_for` gives the code of a column or index name, or None to leave it out. Without it,
    every column of numbers is kept under its own name. `note` is told of all that is left out.
    """
    options = options or TextOptions()
    path = Path(path)
    with naming(path):
        layout = _find_layout(read_head(path, options))
        roles = _roles(layout.names)
        values = (LongValues if "index" in roles else WideValues)(layout, options, code_for)
        parts = []
        for block in read_blocks(path, layout, options, int(roles["time"]), note, progress):
            parts.append(_identities(block, roles).with_columns(values.read(block, roles)))
        if not parts:
            raise RailwatchError("the table has no rows")
        rows = pl.concat(parts)
        del parts
        times = read_times(rows["time"], rows[LINE], options)
        rows = rows.with_columns(_numbered(rows, "vehicle"), _numbered(rows, "drive"), time=times)
        left_out = ", ".join(map(shown, values.left_out[:20]))
        left_out += f" and {len(values.left_out) - 20} more" * (len(values.left_out) > 20)
        if not values.codes:
            raise RailwatchError(f"nothing in it is an index: {left_out or 'it has no readings'}")
        if left_out:
            note(f"{'matching no index' if code_for else 'not numbers'}, so left out: {left_out}")
        rows = values.widened(rows)
        return _batch(rows, tuple(values.codes), note)


def _roles(names: Row) -> dict[str, str]:
    """The column of each role that the table has."""
    spelled = [re.sub(r"[\W_]", "", split_unit(name)[0].lower()) for name in names]
    roles: dict[str, str] = {}
    for role, aliases in ROLES.items():
        columns = (str(spelled.index(alias)) for alias in aliases if alias in spelled)
        if (column := next(columns, None)) and column not in roles.values():
            roles[role] = column
    if not {"index", "value"} <= roles.keys():
        roles = {role: column for role, column in roles.items() if role not in ("index", "value")}
    return roles


def _find_layout(lines: list[str]) -> Layout:
    if layout := layout_by_header(lines, lambda row: {"time", "vehicle"} <= _roles(row).keys()):
        for role, column in _roles(layout.names).items():
            if [n.lower() for n in layout.names].count(layout.names[int(column)].lower()) > 1:
                raise RailwatchError(f"two columns are named {role!r}")
        return layout
    for has, lacks in (("time", "vehicle"), ("vehicle", "time")):
        if layout_by_header(lines, lambda row, has=has: has in _roles(row)):  # type: ignore[misc]
            raise RailwatchError(f"the table has no column named {lacks!r}")
    raise RailwatchError(
        f"no header with 'time' and 'vehicle' in the first {min(len(lines), MAX_HEAD_LINES)} lines"
    )


def _identities(block: pl.DataFrame, roles: dict[str, str]) -> pl.DataFrame:
    time = pl.col(roles["time"])
    if "date" in roles:  # where the time column holds only the time of day
        on_date = pl.concat_str(roles["date"], time, separator=" ")
        time = pl.when(time.str.contains(r"^\d\d?:")).then(on_date).otherwise(time)
    drive = pl.col(roles["drive"]).fill_null("") if "drive" in roles else pl.lit("")
    return block.select(LINE, time=time, vehicle=pl.col(roles["vehicle"]), drive=drive)


def _numbered(rows: pl.DataFrame, role: str) -> pl.Series:
    """A column of names, checked, and stored as numbers that sort as the names do."""
    if rows[role].null_count():
        raise RailwatchError(f"line {rows[LINE].filter(rows[role].is_null())[0]} names no {role}")
    names = rows[role].unique().sort()
    # Two names that differ only in such characters would become one.
    if len(garbled := names.filter(names.str.contains(UNDECODED, literal=True))):
        line = rows[LINE].filter(rows[role] == garbled[0])[0]
        raise RailwatchError(
            f"line {line}: {role} {shown(garbled[0])} is not readable text; {ENCODING_ADVICE}"
        )
    # A no-break space or a line break in one cell must not make a second vehicle.
    tidy = names.str.replace_all(r"\s*[^\S ]\s*", " ")
    return rows[role].replace_strict(names, tidy.cast(pl.Enum(tidy.unique().sort())))


def _batch(rows: pl.DataFrame, codes: tuple[str, ...], note: Note) -> ReadingBatch:
    # Sorted apart from the values, which are most of the memory and are then copied only once.
    order = np.lexsort([rows[name].to_physical().to_numpy() for name in reversed(KEY)])
    keys = rows.select(*KEY, LINE).rechunk()[order]
    places = np.empty_like(order)
    places[order] = np.arange(rows.height)
    values = np.empty((rows.height, len(codes)))
    columns = rows.select(str(position) for position in range(len(codes)))
    for at in range(0, rows.height, ROWS_AT_ONCE):
        values[places[at : at + ROWS_AT_ONCE]] = columns.slice(at, ROWS_AT_ONCE).to_numpy()
    return ReadingBatch(
        offsets=keys[LINE].to_numpy().astype(np.int64),
        vehicles=_shared_strings(keys["vehicle"]),
        drives=_shared_strings(keys["drive"]),
        times_ns=_distinct_times(keys, values, note),
        codes=codes,
        values=values,
    )


def _distinct_times(keys: pl.DataFrame, values: NDArray, note: Note) -> NDArray[np.int64]:
    """Spreadsheets drop seconds. Readings that then share a time must not pass for repeats."""
    times_ns = keys["time"].to_numpy(writable=True)
    tied = keys.select(pl.all_horizontal(pl.col(KEY) == pl.col(KEY).shift()).fill_null(False))
    rows = np.flatnonzero(tied.to_series().to_numpy())
    differ = np.zeros(len(rows), bool)
    for column in values.T:
        differ |= np.abs(column[rows] - column[rows - 1]) > 0
    if differ.any():
        row = int(rows[differ.argmax()])
        note(
            f"lines {keys[LINE][row - 1]} and {keys[LINE][row]} have the same time and other "
            "values, so rows that share a time are taken one after another"
        )
        firsts = np.arange(len(times_ns))
        firsts[rows] = 0
        times_ns += np.arange(len(times_ns)) - np.maximum.accumulate(firsts)
    return times_ns


def _shared_strings(names: pl.Series) -> list[str]:
    """As a list that holds each name once, however many rows repeat it."""
    distinct = cast(pl.Enum, names.dtype).categories.to_numpy()
    return distinct[names.to_physical().to_numpy()].tolist()
