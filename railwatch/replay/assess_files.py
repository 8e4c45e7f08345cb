"""Assesses a table of readings with the worker's own windows, a part at a time."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from railwatch.connectors.readings_table import read_readings
from railwatch.connectors.tables.options import TextOptions
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.windows import ReadingWindows
from railwatch.processors.health.worst import worst_drives
from railwatch.schemas.health import Assessment
from railwatch.schemas.results import Results
from railwatch.schemas.stream import ReadingBatch
from railwatch.schemas.times import EARLIEST_NS, format_time

PART_ROWS = 16_384  # each row may be a window of its own, and an assessment takes 2 KB

Progress = Callable[[float, float], None]

_window = attrgetter("vehicle", "time_ns")


class VehicleWindow(Struct, frozen=True, gc=False):
    worst: Assessment  # the vehicle's verdict
    drives: Sequence[Assessment]  # of every drive with readings in the window


@dataclass
class FileAssessment:
    path: Path
    assessors: Assessors
    readings: ReadingBatch  # in order of vehicle, drive and time
    notes: list[str] = field(default_factory=list)  # complete once `windows` has been run through

    def windows(
        self, progress: Progress | None = None, ideal_indexes: bool = True
    ) -> Iterator[VehicleWindow]:
        """Every window, in order of vehicle and time, each assessed as it is asked for."""
        fates, total = Results(), len(self.readings.times_ns)

        def fold(start: int, stop: int) -> Iterator[Assessment]:
            windows = ReadingWindows(self.assessors, ideal_indexes=ideal_indexes)
            for at in range(start, stop, PART_ROWS):
                results = windows.feed(_rows(self.readings, slice(at, min(at + PART_ROWS, stop))))
                yield from results.assessments
                results.assessments = []
                fates.extend(results)
                if progress:
                    progress(fates.used + fates.duplicates + len(fates.rejected), total)
            yield from windows.finish().assessments

        for start, stop in _whole_vehicles(self.readings.vehicles):
            if stop - start <= PART_ROWS:
                ordered = iter(sorted(fold(start, stop), key=_window))
            else:
                edges = start + _edges(self.readings.drives[start:stop])
                ordered = heapq.merge(*(fold(*d) for d in pairwise(edges.tolist())), key=_window)
            for _, group in groupby(ordered, key=_window):
                drives = list(group)
                worst = worst_drives(drives) if len(drives) > 1 else drives
                yield VehicleWindow(worst[0], drives)
        self.notes += [note for note in _fate_notes(fates) if note not in self.notes]


def assess_file(
    path: Path,
    assessors: Assessors,
    options: TextOptions | None = None,
    progress: Progress | None = None,
) -> FileAssessment:
    """Reads the table at `path`, ready to give its windows. `progress` follows the reading."""
    notes: list[str] = []
    readings = read_readings(
        path, options, code_for=assessors.match, note=notes.append, progress=progress
    )
    # The worker refuses these too. A file that is old throughout is an archive, not a reset clock.
    reset = readings.times_ns < EARLIEST_NS
    if reset.any() and not reset.all():
        cause = f"the time lies before {format_time(EARLIEST_NS)}"
        notes.append(_left_out(int(reset.sum()), int(readings.offsets[reset].min()), cause))
        readings = _rows(readings, ~reset)
    return FileAssessment(path, assessors, readings, notes)


def _rows(batch: ReadingBatch, rows: slice | NDArray[np.bool_]) -> ReadingBatch:
    def names(column: Sequence[str]) -> Sequence[str]:
        return column[rows] if isinstance(rows, slice) else np.array(column, object)[rows].tolist()

    return ReadingBatch(
        batch.offsets[rows],
        names(batch.vehicles),
        names(batch.drives),
        batch.times_ns[rows],
        batch.codes,
        batch.values[rows],
    )


def _edges(names: Sequence[str]) -> NDArray[np.intp]:
    """Where each run of one name starts, and the last one stops."""
    column = np.array(names, object)
    return np.r_[0, 1 + np.flatnonzero(column[1:] != column[:-1]), len(column)]


def _whole_vehicles(vehicles: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Ranges of rows: several vehicles that fit in one part, or one vehicle that does not."""
    start = 0
    for first, stop in pairwise(_edges(vehicles).tolist()):
        if stop - start > PART_ROWS and first > start:
            yield start, first
            start = first
    yield start, len(vehicles)


def _fate_notes(fates: Results) -> Iterator[str]:
    if fates.duplicates:
        rows = "row was" if fates.duplicates == 1 else "rows were"
        yield f"{fates.duplicates:,} repeated {rows} counted once"
    first_lines = {rejected.detail: rejected.offset for rejected in reversed(fates.rejected)}
    for detail, count in Counter(rejected.detail for rejected in fates.rejected).items():
        yield _left_out(count, first_lines[detail], detail)


def _left_out(count: int, line: int, cause: str) -> str:
    others = f" and {count - 1:,} more are" if count > 1 else " is"
    return f"line {line}{others} left out: {cause}"
