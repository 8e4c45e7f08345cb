"""Finds the table in a text file: its separator, its names and units, and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from railwatch.connectors.tables.numbers import MISSING
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError

SPACES = " "  # as a separator, any run of blanks
SEPARATORS = ("\t", ";", "|", ",")
ROWS_SAMPLED = 40

Row = list[str]

_NUMBER = re.compile(r"[-+−]?(\d+([.,'\xa0\u202f]\d+)*\.?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_STAMP = re.compile(
    r"(?:\d{1,4}([-/.])\w{1,3}\1\d{2,4}([ T][\d:.,+\-Z APMUTC]+)?"
    r"|((\d\d? [A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?,?) \d{4} )?\d+:\d\d[\d:.,]*)"
    r"(?<!,)"  # that comma is a separator
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|(m|k|u|µ|μ|n|p|\ufffd|milli|micro|nano|kilo)?"
    r"(s|secs?|seconds?|v|volts?|a|amps?|amperes?|g|w|pa|hz)|sequence|pu|%|-|m/s.*|mm/s|°c|units?|",
    re.IGNORECASE,
)
_CHANNEL = re.compile(r"\d\d?")  # some instruments head a column with just its number
_NAME_WITH_UNIT = re.compile(r"(.*)[(\[（]([^()\[\]（]*)[)\]）]")
_NAMES_KEY = re.compile(r"(trace|channel|signal)s? ?(names?)?:?|(source|label|name)s?:?")
_UNITS_KEY = re.compile(r"(v|y|vertical)? ?units?:?")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: Row  # one for each column; "" where it has none
    units: Row
    first_line: int  # of the data, counted from 0
    head: list[Row]  # the file's first rows, where instruments state their settings
    value_columns: tuple[int, ...] = ()  # those that hold numbers or times


def kind_of(cell: str) -> str:
    if _STAMP.fullmatch(cell):
        return "stamp"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "missing" if cell.lower() in MISSING else "text"


def split_unit(name: str) -> tuple[str, str]:
    """`Va (kV)` as ("Va", "kV")."""
    match = _NAME_WITH_UNIT.fullmatch(name)
    return (match[1].strip(), match[2].strip()) if match else (name, "")


def layout_by_header(lines: Sequence[str], is_header: Callable[[Row], bool]) -> Layout | None:
    """The table below the first row that has the expected names."""
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            if separator not in line or not is_header(names := _split(line, separator)):
                continue
            rows = [_split(line, separator) for line in lines[: number + 2]]
            below = rows[-1] if len(rows) > number + 1 else []
            has_units = any(below) and not any(re.search(r"\d\d|^\d", cell) for cell in below)
            units = _padded(below if has_units else [], len(names))
            return Layout(separator, names, units, number + 1 + has_units, rows)
    return None


def layout_by_values(lines: Sequence[str], options: TextOptions) -> Layout:
    """The table of numbers that the lines end in, whatever stands above it."""
    last = [line for line in lines if line.strip()][-ROWS_SAMPLED:]
    sample = [line for line in last if re.match(r"[^a-zA-Z]*\d", line)] or last
    separator = max((*SEPARATORS, SPACES), key=lambda mark: _value_characters(sample, mark))
    if not _value_characters(sample, separator):
        separator = ";"  # one column, whose commas are decimal
    layout = _layout(lines, sample, separator)
    if separator == "," and all(re.fullmatch(r"\s*[-+]?\d+,\d+\s*", line) for line in sample):
        whole = _layout(lines, sample, ";")
        if options.decimal == "comma":
            return whole
        if options.decimal is None and not any(layout.names):
            if any(whole.names):
                return whole
            raise RailwatchError(
                f"line {layout.first_line + 1}: {lines[layout.first_line].strip()!r} may be one "
                "number or two; give --decimal comma or --decimal point"
            )
    return layout


def _split(line: str, separator: str) -> Row:
    if separator == SPACES:
        line = re.sub(r"(?<=\w) (?=[(\[])", "", " ".join(line.lstrip("#% ").split()))
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != SPACES), [])
    return [cell.strip() for cell in cells]


def _padded(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]


def _is_value(cell: str) -> bool:
    return kind_of(cell) in ("number", "stamp")


def _value_characters(lines: Sequence[str], separator: str) -> int:
    """How much of the text this separator explains. A wrong one cuts numbers or joins them."""
    rows = [row for line in lines if len(row := _split(line, separator)) > 1]
    if separator == SPACES:
        rows = [row for row in rows if all(map(_is_value, row))]
    return sum(len(cell) for row in rows for cell in row if _is_value(cell))


def _layout(lines: Sequence[str], sample: Sequence[str], separator: str) -> Layout:
    sampled = [_split(line, separator) for line in sample]
    counts = Counter((i, kind_of(cell)) for row in sampled for i, cell in enumerate(row))
    kinds = {
        column: kind
        for (column, kind), count in sorted(counts.items())
        if kind in ("number", "stamp") and 2 * count > len(sampled)
    }
    _refuse_units_in_cells(sampled)
    if not kinds:
        raise RailwatchError(f"no table of numbers in the first {len(lines)} lines")
    columns = tuple(kinds)
    rows = [_split(line, separator) for line in lines]
    width = max(map(len, sampled))

    def fits(number: int, among: Sequence[int]) -> bool:
        row = _padded(rows[number], width)
        return all(kind_of(row[column]) == kinds[column] for column in among)

    first = next((n for n in range(len(rows)) if fits(n, columns)), None)
    if first is None:
        first = next(n for n in range(len(rows)) if fits(n, columns[:1]))
    # A first row with a hole or a typing error is data still, and must not pass for a header.
    while (
        first
        and len(rows[first - 1]) > columns[-1]
        and (fits(first - 1, columns[:1]) or _is_flawed_data(rows[first - 1], columns))
    ):
        first -= 1
    # Names that hold spaces can't be told apart where spaces separate.
    above = [row for row in rows[:first] if any(row) and (separator != SPACES or len(row) <= width)]
    names, units = _header(above, columns, width)
    # A named column counts even where its first values are all missing.
    named = (i for i in range(width) if names[i] and not _is_value(units[i]))
    empty = (i for i in named if counts[i, "missing"] * 2 >= len(sampled))
    return Layout(separator, names, units, first, rows, tuple(sorted({*columns, *empty})))


def _is_flawed_data(row: Row, columns: Sequence[int]) -> bool:
    first, *rest = (row[column] for column in columns)
    if first not in ("", "-") and kind_of(first) == "missing":
        return all(kind_of(cell) != "text" for cell in rest)
    is_label = first and not re.search(r"\d|^#", first)
    return not is_label and all(map(_is_value, rest)) and not all(map(_CHANNEL.fullmatch, rest))


def _refuse_units_in_cells(rows: Sequence[Row]) -> None:
    """Such a column would pass for text, and be left out."""
    for cells in zip(*rows[-3:], strict=False):
        numbers = [_NUMBER.match(cell) for cell in cells]
        units = [n and cell[n.end() :].strip() for n, cell in zip(numbers, cells, strict=True)]
        if all(unit and _UNIT.fullmatch(unit) for unit in units):
            raise RailwatchError(f"cells such as {cells[0]!r} hold a unit; move it to the header")


def _header(above: list[Row], columns: Sequence[int], width: int) -> tuple[Row, Row]:
    """Names and units: from the rows just above the data, else from a block of labelled rows."""
    rows = [_padded(row, width) for row in above]
    for row in rows:
        row[0] = row[0].lstrip("#%/").strip() or row[0]
    blank = [""] * width

    def are_names(row: Row) -> bool:
        cells = [row[column] for column in columns]
        return (
            all(cells[1:] or cells)
            and not any(_is_value(cell) and not _CHANNEL.fullmatch(cell) for cell in cells)
            and not any(re.search(r"[:=]\s*\d", cell) for cell in cells)
        )

    def labelled(key: re.Pattern[str]) -> Row:
        found = (row for row in rows if key.fullmatch(row[0].lower()) and all(row[1:2]))
        return ["", *next(found, blank)[1:]]

    units = labelled(_UNITS_KEY)
    is_units = rows and all(_UNIT.fullmatch(rows[-1][column]) for column in columns)
    if is_units and len(rows) > 1 and are_names(rows[-2]):
        units = rows.pop()
    names = rows[-1] if rows and are_names(rows[-1]) else labelled(_NAMES_KEY)
    return names, [unit.strip("()[] ") for unit in units]
