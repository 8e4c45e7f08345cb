"""Takes the values out of a wide or a long table of readings, as a column for each index."""

from collections.abc import Callable

import numpy as np
import polars as pl

from railwatch.connectors.tables.layout import Layout
from railwatch.connectors.tables.numbers import LINE, NumberReader, holds_numbers
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.profile import MAX_INDEXES

MAX_WIDENED_VALUES = 200_000_000  # instants times indexes of a long table
KEY = ("vehicle", "drive", "time")

CodeFor = Callable[[str], str | None]


class WideValues:
    """Takes the values from each block into columns "0", "1"..., one for each of `codes`."""

    def __init__(self, layout: Layout, options: TextOptions, code_for: CodeFor | None) -> None:
        self.codes: list[str] = []
        self.left_out: list[str] = []
        self._layout = layout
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
        for position, name in enumerate(self._layout.names):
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
                self._check_unit(name, self._layout.units[position])
                self._add(code)
                titles[column] = repr(name)
        return titles

    def _check_unit(self, name: str, unit: str) -> None:
        """Units have many spellings, so only one that plainly has another scale is refused."""
        if not self._code_for or not unit or self._code_for(f"{name} ({unit})"):
            return
        others = {"°F": "°C", "degF": "°C", "K": "°C"}
        other = others.get(unit, unit[1:] if unit[0] in "kmM" else "")
        if other and self._code_for(f"{name} ({other})"):
            raise RailwatchError(f"column {name!r} is in {unit}, but its limits are in {other}")

    def _add(self, code: str) -> None:
        if len(self.codes) == MAX_INDEXES:
            raise RailwatchError(f"the table has over {MAX_INDEXES} indexes")
        self.codes.append(code)


class LongValues(WideValues):
    """Takes each row's value and the position of its index among `codes`."""

    def __init__(self, layout: Layout, options: TextOptions, code_for: CodeFor | None) -> None:
        super().__init__(layout, options, code_for)
        self._positions: dict[str, int | None] = {}

    def read(self, block: pl.DataFrame, roles: dict[str, str]) -> pl.DataFrame:
        if not self._positions:
            others = (n for c, n in enumerate(self._layout.names) if str(c) not in roles.values())
            self.left_out += filter(None, others)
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
        rows = rows.drop_nulls("index").sort(*KEY, "index", LINE)
        instant = rows.select(pl.struct(KEY).rle_id()).to_series().to_numpy().astype(np.int64)
        index, row = rows["index"].to_numpy(), np.arange(rows.height)
        is_first = np.r_[True, (np.diff(instant) != 0) | (np.diff(index) != 0)]
        repeat = row - np.maximum.accumulate(np.where(is_first, row, 0))
        _, first, target = np.unique(
            instant * rows.height + repeat, return_index=True, return_inverse=True
        )
        if len(self.codes) * len(first) > MAX_WIDENED_VALUES:
            raise RailwatchError(
                f"{len(self.codes)} indexes at {len(first):,} times make over "
                f"{MAX_WIDENED_VALUES:,} values; split the file by vehicle"
            )
        values = np.full((len(self.codes), len(first)), np.nan)
        values[index, target] = rows["value"].to_numpy()
        wide = rows.select(*KEY, LINE)[first]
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
