"""Works through the files of one command, so that a bad file costs only its own result."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

import typer

from railwatch.cli.output import note, progress
from railwatch.schemas.errors import RailwatchError

Progress = Callable[[float, float], None]


class _Noted(Protocol):
    notes: list[str]


Result = TypeVar("Result", bound=_Noted)


class FileRun:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._messages: list[str] = []
        self.failures: list[str] = []

    def each(self, job: Callable[[Path, Progress, Progress], Result]) -> Iterator[Result]:
        """The results of `job(path, reading, working)`, which reports on its two stages."""
        for number, path in enumerate(self._paths, 1):
            try:
                with progress(f"{path.name} ({number}/{len(self._paths)})") as advance:
                    result = job(path, *_stages(advance))
            except RailwatchError as error:
                self._messages.append(f"railwatch: {error}")
                self.failures.append(str(error))
            else:
                self._messages += [f"{path}: {message}" for message in result.notes]
                yield result

    def finish(self) -> None:
        """Prints notes and errors below the results, where they are seen, and sets the status."""
        for message in self._messages:
            note(message)
        if self.failures:
            raise typer.Exit(1)


def _stages(advance: Progress) -> tuple[Progress, Progress]:
    """Reading gets the first half of the bar, unless the file's format needs none."""
    read = 0.0

    def reading(done: float, total: float) -> None:
        nonlocal read
        advance(read := 0.5 * done / total, 1)

    return reading, lambda done, total: advance(read + (1 - read) * done / total, 1)
