"""Puts the file's name in front of whatever went wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from railwatch.schemas.errors import RailwatchError


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (RailwatchError, UnicodeError) as error:
        raise RailwatchError(f"{path}: {error}") from None
    except OSError as error:
        raise RailwatchError(f"{error.filename or path}: {error.strerror or error}") from None
