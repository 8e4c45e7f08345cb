"""Cells as numbers, with either decimal mark."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from railwatch.schemas.errors import RailwatchError

LINE = "line"  # the column that holds each row's line number
MISSING = (
    *("", "-", "--", "---", "–", "—", "?", ".", "na", "n/a", "n.a.", "n.a", "nan", "-nan"),
    *("null", "none", "nil", "missing", "\\n", "<na>", "inf", "-inf", "+inf", "∞", "-∞"),
    *("#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"),
)

_MARKS = {"point": ".", "comma": ","}
_EITHER = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 is about one, or over a thousand


def _pattern(decimal: str) -> str:
    mark, group = (r"\.", ",") if decimal == "point" else (",", r"\.")
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{group}'’\s][0-9]{{3}})+)"
    return rf"^[-+−]?({whole}({mark}[0-9]*)?|{mark}[0-9]+)([eE][-+−]?[0-9]+)?$"


class NumberReader:
    """Reads one file's numbers. The first cell that allows only one decimal mark settles it."""

    def __init__(self, separator: str, decimal: str | None) -> None:
        self._separator = separator
        self.decimal = decimal

    def read(self, block: pl.DataFrame, names: dict[str, str]) -> NDArray[np.float64]:
        """The columns that `names` maps to their titles, as (rows, columns); NaN where missing."""
        if self.decimal is None:
            self.decimal = self._find_decimal(block, list(names))
        values = np.empty((block.height, len(names)))
        for position, (column, title) in enumerate(names.items()):
            values[:, position] = self._column(block[column], block[LINE], title).to_numpy()
        values[np.isinf(values)] = np.nan
        return values

    def _column(self, cells: pl.Series, lines: pl.Series, title: str) -> pl.Series:
        decimal = self.decimal or "point"
        if decimal == "point":
            numbers = cells.cast(pl.Float64, strict=False)
        else:
            plain = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            numbers = plain.set(cells.str.contains(".", literal=True).fill_null(False), None)
        if numbers.null_count() == cells.null_count():
            return numbers
        rows = (numbers.is_null() & cells.is_not_null()).arg_true()
        rest = cells.gather(rows)
        grouped = rest.str.contains(_pattern(decimal))
        wrong = ~(grouped | rest.str.to_lowercase().is_in(MISSING))
        if wrong.any():
            row = rows.filter(wrong)[0]
            cause = f"line {lines[row]}: {shown(cells[row])} under {title} is not a number"
            if cells[row : row + 1].str.contains(f"{_pattern('point')}|{_pattern('comma')}")[0]:
                cause += f" with a decimal {decimal}; use one decimal mark, and check --decimal"
            raise RailwatchError(cause)
        rows, rest = rows.filter(grouped), rest.filter(grouped)
        digits = rest.str.replace_all("−", "-").str.replace_all(rf"[^-+\deE{_MARKS[decimal]}]", "")
        return numbers.scatter(rows, digits.str.replace(",", ".").cast(pl.Float64, strict=False))

    def _find_decimal(self, block: pl.DataFrame, columns: Sequence[str]) -> str | None:
        for rows in (block.head(100), block):  # the first rows nearly always tell
            cells = rows.unpivot(columns, index=LINE).filter(pl.col("value").str.contains("[.,]"))
            point, comma = (cells["value"].str.contains(_pattern(name)) for name in _MARKS)
            if (telling := point != comma).any():
                return "point" if point.filter(telling).mean() >= 0.5 else "comma"  # type: ignore[operator]
        doubtful = cells.filter(pl.col("value").str.contains(_EITHER))
        if self._separator == ",":  # where commas separate, a point is decimal
            doubtful = doubtful.filter(pl.col("value").str.contains(","))
        if doubtful.is_empty():
            return None
        line, _, cell = doubtful.sort(LINE).row(0)
        raise RailwatchError(
            f"line {line}: {cell!r} may hold a decimal mark or a thousands mark; "
            "give --decimal point or --decimal comma"
        )


def holds_numbers(cells: pl.Series) -> bool:
    """Whether most of the cells that say anything are numbers."""
    cells = cells.drop_nulls().head(1000)
    cells = cells.filter(~cells.str.to_lowercase().is_in(MISSING))
    return 2 * cells.str.contains(f"{_pattern('point')}|{_pattern('comma')}").sum() >= len(cells)


def shown(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(cell if len(cell) <= 60 else cell[:60] + "…")
