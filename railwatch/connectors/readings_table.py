"""Reads a table of readings: wide, with a column for each index, or long, with a row for each."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from railwatch.connectors.tables.cells import MAX_HEAD_LINES, read_blocks, read_head
from railwatch.connectors.tables.errors import naming
from railwatch.connectors.tables.layout import Layout, Row, layout_by_header, split_unit
from railwatch.connectors.tables.numbers import LINE, NumberReader, holds_numbers, shown
from railwatch.connectors.tables.options import ENCODING_ADVICE, UNDECODED, TextOptions
from railwatch.connectors.tables.times import read_times
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import ReadingBatch

MAX_INDEXES = 500

# The names that a column of each role may have, the most telling first.
ROLES = {
    "time": ("time", "timestamp", "datetime", "dateandtime", "timeutc", "date"),
    "date": ("date",),
    "vehicle": ("vehicle", "vehicleid", "vehicleno", "vehiclenumber", "train", "trainid"),
    "drive": ("drive", "driveid"),
    "index": ("index", "indexcode", "code", "indexname"),
    "value": ("value", "reading"),
}
_KEY = ("vehicle", "drive", "time")

Note = Callable[[str], None]
CodeFor = Callable[[str], str | None]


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
    with naming(path):
        layout = _find_layout(read_head(path, options))
        roles = _roles(layout.names)
        values = (_LongValues if "index" in roles else _WideValues)(layout, options, code_for)
        parts = []
        for block in read_blocks(path, layout, options, int(roles["time"]), note, progress):
            parts.append(values.read(block, roles).hstack(_identities(block, roles)))
        if not parts:
            raise RailwatchError("the table has no rows")
        rows = pl.concat(parts)
        del parts
        rows = rows.with_columns(time=read_times(rows["time"], rows[LINE], options))
        _check_names(rows)
        left_out = ", ".join(map(shown, values.left_out[:20]))
        left_out += f" and {len(values.left_out) - 20} more" * (len(values.left_out) > 20)
        if not values.codes:
            raise RailwatchError(f"nothing in it is an index: {left_out or 'it has no readings'}")
        if left_out:
            note(f"{'matching no index' if code_for else 'not numbers'}, so left out: {left_out}")
        return _batch(values.widened(rows).sort(*_KEY, LINE), tuple(values.codes))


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


def _check_names(rows: pl.DataFrame) -> None:
    if (nameless := rows.filter(pl.col("vehicle").is_null())).height:
        raise RailwatchError(f"line {nameless[LINE][0]} names no vehicle")
    for role in ("vehicle", "drive"):
        # Two names that differ only in such characters would become one.
        if (garbled := rows.filter(pl.col(role).str.contains(UNDECODED, literal=True))).height:
            raise RailwatchError(
                f"line {garbled[LINE][0]}: {role} {shown(garbled[role][0])} is not readable text; "
                + ENCODING_ADVICE
            )


class _WideValues:
    """Takes the values from each block into columns "0", "1"..., one for each of `codes`."""

    def __init__(self, layout: Layout, options: TextOptions, code_for: CodeFor | None) -> None:
        self.codes: list[str] = []
        self.left_out: list[str] = []
        self._names = layout.names
        self._numbers = NumberReader(layout.separator, options.decimal)
        self._code_for = code_for
        self._titles: dict[str, str] | None = None

    def read(self, block: pl.DataFrame, roles: dict[str, str]) -> pl.DataFrame:
        if self._titles is None:
            self._titles = self._choose(block, roles)
        values = self._numbers.read(block, self._titles) if self._titles else None
        return pl.DataFrame(values, [str(n) for n in range(len(self.codes))], orient="row")

    def widened(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows

    def _choose(self, block: pl.DataFrame, roles: dict[str, str]) -> dict[str, str]:
        titles: dict[str, str] = {}
        for position, name in enumerate(self._names):
            column = str(position)
            if column in roles.values() or not (name or block[column].count()):
                continue
            code = self._code_for(name) if self._code_for else holds_numbers(block[column]) and name
            if not code:
                self.left_out.append(name or f"column {position + 1}")
            elif code in self.codes:
                other = list(titles.values())[self.codes.index(code)]
                raise RailwatchError(f"columns {other} and {name!r} are both index {code}")
            else:
                self._add(code)
                titles[column] = repr(name)
        return titles

    def _add(self, code: str) -> None:
        if len(self.codes) == MAX_INDEXES:
            raise RailwatchError(f"the table has over {MAX_INDEXES} indexes")
        self.codes.append(code)


class _LongValues(_WideValues):
    """Takes each row's value and the position of its index among `codes`."""

    def __init__(self, layout: Layout, options: TextOptions, code_for: CodeFor | None) -> None:
        super().__init__(layout, options, code_for)
        self._positions: dict[str, int | None] = {}

    def read(self, block: pl.DataFrame, roles: dict[str, str]) -> pl.DataFrame:
        names = block[roles["index"]]
        if names.null_count():
            raise RailwatchError(f"line {block[LINE].filter(names.is_null())[0]} names no index")
        present = {name: self._position(name) for name in names.unique(maintain_order=True)}
        positions = names.replace_strict(present, return_dtype=pl.Int32)
        # What is no index need not be a number.
        cells = block.select(LINE, pl.when(positions.is_not_null()).then(pl.col(roles["value"])))
        values = self._numbers.read(cells, {roles["value"]: "'value'"})
        return pl.DataFrame({"index": positions, "value": values[:, 0]})

    def widened(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A row for each instant, as one message would carry it, and another for each repeat."""
        rows = rows.drop_nulls("index").sort(*_KEY, "index", LINE)
        instant = rows.select(pl.struct(_KEY).rle_id()).to_series().to_numpy().astype(np.int64)
        index, row = rows["index"].to_numpy(), np.arange(rows.height)
        is_first = np.r_[True, (np.diff(instant) != 0) | (np.diff(index) != 0)]
        repeat = row - np.maximum.accumulate(np.where(is_first, row, 0))
        _, first, target = np.unique(
            instant * rows.height + repeat, return_index=True, return_inverse=True
        )
        values = np.full((len(self.codes), len(first)), np.nan)
        values[index, target] = rows["value"].to_numpy()
        wide = rows.select(*_KEY, LINE)[first]
        return wide.with_columns(pl.Series(str(n), column) for n, column in enumerate(values))

    def _position(self, name: str) -> int | None:
        if name not in self._positions:
            code = self._code_for(name) if self._code_for else name
            if code is None:
                self.left_out.append(name)
            elif code not in self.codes:
                self._add(code)
            self._positions[name] = None if code is None else self.codes.index(code)
        return self._positions[name]


def _batch(rows: pl.DataFrame, codes: tuple[str, ...]) -> ReadingBatch:
    return ReadingBatch(
        offsets=rows[LINE].to_numpy().astype(np.int64),
        vehicles=_shared_strings(rows["vehicle"]),
        drives=_shared_strings(rows["drive"]),
        times_ns=rows["time"].to_numpy(writable=True),
        codes=codes,
        values=rows.select(str(n) for n in range(len(codes))).to_numpy(order="c", writable=True),
    )


def _shared_strings(names: pl.Series) -> list[str]:
    """As a list that holds each run's name once, however many rows repeat it."""
    runs = names.rle().struct.unnest()
    return np.repeat(runs["value"].to_numpy(), runs["len"].to_numpy()).tolist()
