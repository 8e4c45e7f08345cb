"""Printing. Results go to standard output, all else to standard error; users' text stays text."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from railwatch.schemas.plain_text import plain


def note(message: str) -> None:
    print(plain(message), file=sys.stderr)


def print_json(rows: Iterable[object]) -> None:
    import msgspec

    encode = msgspec.json.Encoder().encode
    sys.stdout.buffer.writelines(encode(row) + b"\n" for row in rows)
    sys.stdout.flush()


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=title and Text(plain(title)), title_justify="left", box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(Text(plain(header)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else plain(str(cell))) for cell in row))
    # A pipe has no width to fit.
    Console(width=None if sys.stdout.isatty() else 240).print(table)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float, float], None]]:
    """A progress bar on a terminal's standard error. Call what it yields with (done, total)."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(escape(plain(description)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
