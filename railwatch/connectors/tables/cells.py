"""A table's cells as text, a block at a time, so that memory does not grow with the file."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

import polars as pl

from railwatch.connectors.tables.layout import SPACES, Layout
from railwatch.connectors.tables.numbers import LINE, shown
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError

MAX_HEAD_LINES = 500
MAX_LINE_CHARACTERS = 100_000
MAX_FOOTER_ROWS = 10
BLOCK_CHARACTERS = 4_000_000
SPARE_COLUMNS = 2  # read beyond the header, to notice rows that are too long

_SUMMARY = re.compile(r"(grand )?totals?|sum|summe|gesamt|average|mean|min|max|count", re.I)


def read_head(path: Path, options: TextOptions) -> list[str]:
    """The lines among which the table must start."""
    lines: list[str] = []
    with options.open(path) as file:
        while len(lines) < MAX_HEAD_LINES and (line := file.readline(MAX_LINE_CHARACTERS)):
            if "\0" in line:
                raise RailwatchError(
                    "not a text table; save a workbook as CSV, or give the file's --encoding, "
                    "such as utf-16"
                )
            if len(line) == MAX_LINE_CHARACTERS:
                raise RailwatchError(
                    f"line {len(lines) + 1} has over {MAX_LINE_CHARACTERS:,} characters; "
                    "a table needs a row for each sample"
                )
            lines.append(line.rstrip("\n"))
    if not any(line.strip() for line in lines):
        raise RailwatchError("the file is empty")
    return lines


def read_blocks(
    path: Path,
    layout: Layout,
    options: TextOptions,
    key_column: int,
    note: Callable[[str], None],
    progress: Callable[[float, float], None] | None = None,
) -> Iterator[pl.DataFrame]:
    """Rows with their `LINE`, in columns "0", "1"..., trimmed, and null where empty.

    Empty rows and repeats of the header are left out. So is a footer: last rows without a
    digit in `key_column`, where every row of data has one.
    """
    key = str(key_column)
    with options.open(path) as file:
        size = os.fstat(file.fileno()).st_size
        for _ in range(layout.first_line):
            file.readline()
        line, done = layout.first_line + 1, 0
        text = _next_text(file, line)
        while text:
            block = _parse(text, line, layout)
            line += text.count("\n")
            done += len(text)
            if name := layout.names[key_column]:
                block = block.filter(pl.col(key).ne_missing(name))
            text = _next_text(file, line)
            if not text:
                block = _without_footer(block, key, note)
            if progress:
                progress(min(done, size), size)
            if block.height:
                yield block


def _next_text(file: TextIO, line: int) -> str:
    """Whole rows: a block ends at a line end that is outside quotes."""
    parts = [file.read(BLOCK_CHARACTERS) + file.readline(MAX_LINE_CHARACTERS)]
    quotes = parts[0].count('"')
    while quotes % 2 and len(parts) < MAX_HEAD_LINES:
        parts.append(file.readline(MAX_LINE_CHARACTERS))
        quotes += parts[-1].count('"')
    text = "".join(parts)
    if quotes % 2:
        odd = next(n for n, row in enumerate(text.split("\n")) if row.count('"') % 2)
        raise RailwatchError(f"line {line + odd}: a quotation mark is never closed")
    return text.replace("\x1a", "")  # DOS programs end a file with it


def _parse(text: str, first_line: int, layout: Layout) -> pl.DataFrame:
    separator, width = layout.separator, len(layout.names)
    if separator == SPACES:
        rows = pl.Series(text.split("\n")).str.strip_chars().str.replace_all(r"\s+", SPACES)
        text = rows.str.join("\n").item()
    elif '"' in text:  # a quote counts only at the very start of a cell
        text = re.sub(rf'{re.escape(separator)} +"', separator + '"', text)
    columns = [str(column) for column in range(width + SPARE_COLUMNS)]
    try:
        block = pl.read_csv(
            f"{separator.join(columns)}\n{text}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
            row_index_name=LINE,
            row_index_offset=first_line,
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().splitlines()[0][:200]
        raise RailwatchError(f"broken quoting at or after line {first_line}: {cause}") from None
    if '""' in text or any(blank in text for blank in " \t\xa0".replace(separator, "")):
        trimmed = {column: pl.col(column).str.strip_chars() for column in columns}
        block = block.with_columns(**trimmed).with_columns(pl.col(columns).replace("", None))
    beyond = block.filter(pl.any_horizontal(pl.col(columns[width:]).is_not_null()))
    if beyond.height:
        raise RailwatchError(
            f"line {beyond[LINE][0]} has more than the table's {width} cells; "
            f"a cell that holds {separator!r} needs quotation marks"
        )
    return block.drop(columns[width:]).filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))


def _without_footer(block: pl.DataFrame, key: str, note: Callable[[str], None]) -> pl.DataFrame:
    for row in block.tail(MAX_FOOTER_ROWS).reverse().iter_rows(named=True):
        line = row.pop(LINE)
        cells = [cell for cell in row.values() if cell]
        is_remark = len(cells) == 1 and not re.match(r"[-+−.,]?\d", cells[0])
        is_summary = not re.search(r"\d", row[key] or "") and any(
            _SUMMARY.fullmatch(cell.rstrip(":")) for cell in cells
        )
        if not (is_remark or is_summary):
            break
        note(f"line {line} ({shown(cells[0])}) is taken as a footer")
        block = block.head(-1)
    return block
