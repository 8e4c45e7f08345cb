"""The arrays that hold every drive's open windows and memory.

Tables that few drives fill (`runs`, `history` and the late lane of `memory`) have the drive as
their second axis, so that the pages of the unused part are never touched.
"""

from collections.abc import Sequence

import numpy as np

from railwatch.processors.health import tables
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.duplicates import RUNS
from railwatch.processors.health.tables import LATE, LIVE, NEVER, NONE
from railwatch.processors.health.trend import POINTS

MAX_DRIVES = 200_000
MAX_BUFFERED_VALUES = 2**25  # rows in open windows times columns: 256 MB

Source = tuple[str, str]  # vehicle and drive

_NEW_DRIVE = np.zeros((), tables.DRIVE)
for _field in ("clock_ns", "closed_ns", "lone_ns", "previous_ns", "jump_ns", "late_ns"):
    _NEW_DRIVE[_field] = NEVER
_NEW_DRIVE["first_window"] = NONE


class State:
    def __init__(self, assessors: Assessors) -> None:
        self.assessors = assessors
        width = len(assessors.codes)
        self.max_rows = MAX_BUFFERED_VALUES // max(width, 16)
        self.sweeps = 0
        self.slots: dict[Source, int] = {}
        self.sources: list[Source] = []  # by slot, with no holes
        self.drives = np.zeros(0, tables.DRIVE)
        self.memory = np.zeros((2, 0, width), tables.MEMORY)
        self.runs = np.zeros((RUNS, 0), tables.RUN)
        self.trends = np.zeros((0, width), tables.TREND)
        self.history = np.zeros((POINTS, 0, width), tables.POINT)
        self.pools = np.array([(NONE, NONE, 0, 0)], tables.POOL)
        self.windows = np.zeros(0, tables.WINDOW)
        self.rows = np.zeros(0, tables.ROW)
        self.samples = np.zeros((0, width))

    def admit(self, sources: Sequence[Source]) -> None:
        """Gives slots to new drives, as far as MAX_DRIVES allows."""
        first = len(self.sources)
        sources = sources[: MAX_DRIVES - first]
        stop = first + len(sources)
        if stop > len(self.drives):
            self._move_drives(np.arange(first), stop + stop // 2)
        self.sources += sources
        self.slots.update(zip(sources, range(first, stop), strict=True))
        self.drives[first:stop] = _NEW_DRIVE
        self.drives["profile"][first:stop] = [self.assessors.position(v) for v, _ in sources]
        self.drives["seen_sweep"][first:stop] = self.sweeps
        self.memory[LIVE, first:stop] = tables.BLANK_MEMORY
        self.trends[first:stop] = 0

    def forget(self, slots: Sequence[int]) -> None:
        """Drops drives that have no open window, moving the last drives into their slots."""
        for slot in sorted(slots, reverse=True):
            del self.slots[self.sources[slot]]
            source, last = self.sources.pop(), len(self.sources)
            if slot == last:
                continue
            self.sources[slot], self.slots[source] = source, slot
            self._copy_drives(self, np.array([last]), slice(slot, slot + 1))
            at = self.drives["first_window"][slot]
            while at != NONE:
                self.windows["drive"][at] = slot
                at = self.windows["next"][at]

    def reserve(self, readings: int) -> None:
        """Makes sure of a free row and a free window for each of so many readings."""
        free_row, free_window, rows, windows = self.pools.item()
        if rows + readings > len(self.rows):
            size = (rows + readings) * 5 // 4
            self.pools["free_row"] = len(self.rows)
            self.rows = _extended_pool(self.rows, size, free_row)
            # In place: a copy would double the peak of the largest array.
            self.samples.resize((size, self.samples.shape[1]), refcheck=False)
        if windows + readings > len(self.windows):
            self.pools["free_window"] = len(self.windows)
            self.windows = _extended_pool(self.windows, (windows + readings) * 5 // 4, free_window)

    def _move_drives(self, slots: np.ndarray, capacity: int) -> None:
        larger, width = State(self.assessors), len(self.assessors.codes)
        larger.drives = np.zeros(capacity, tables.DRIVE)
        larger.memory = np.zeros((2, capacity, width), tables.MEMORY)
        larger.runs = np.zeros((RUNS, capacity), tables.RUN)
        larger.trends = np.zeros((capacity, width), tables.TREND)
        larger.history = np.zeros((POINTS, capacity, width), tables.POINT)
        self._copy_drives(larger, slots, slice(len(slots)))
        self.drives, self.memory, self.runs = larger.drives, larger.memory, larger.runs
        self.trends, self.history = larger.trends, larger.history

    def _copy_drives(self, target: "State", slots: np.ndarray, places: slice) -> None:
        drives, trends = self.drives[slots], self.trends[slots]
        lanes = 1 + LATE * bool((drives["late_ns"] != NEVER).any())
        runs, points = drives["runs"].max(initial=0), trends["points"].max(initial=0)
        target.drives[places], target.trends[places] = drives, trends
        target.memory[:lanes, places] = self.memory[:lanes, slots]
        target.runs[:runs, places] = self.runs[:runs, slots]
        target.history[:points, places] = self.history[:points, slots]


def _extended_pool(pool: tables.Table, size: int, free: int) -> tables.Table:
    """`pool` with new records, chained ahead of those already `free`."""
    extended = np.zeros(size, pool.dtype)
    extended[: len(pool)] = pool
    extended["next"][len(pool) :] = np.arange(len(pool), size) + 1
    extended["next"][-1] = free
    return extended
