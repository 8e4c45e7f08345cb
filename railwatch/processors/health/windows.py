"""The fold from readings to assessments.

Its results depend only on the order of readings and sweeps: not on how they were batched, nor on
where a snapshot was restored.
"""

import hashlib
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from railwatch.processors.health import routing, tables
from railwatch.processors.health.aggregation import WORSE_BELOW, aggregate, normalise_all
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.patterns import measure_pattern
from railwatch.processors.health.routing import Integers
from railwatch.processors.health.snapshot import dump, restore
from railwatch.processors.health.state import MAX_DRIVES, State
from railwatch.processors.health.tables import LIVE, NEVER, NONE
from railwatch.processors.health.trend import follow_trends
from railwatch.schemas.health import Assessment
from railwatch.schemas.profile import DAY_S
from railwatch.schemas.results import Results
from railwatch.schemas.stream import NS_PER_S, ReadingBatch, Rejected

EXPIRY_SWEEPS, EXPIRY_S = 5, 600  # a drive's windows close once it has been silent for both
MEMORY_S = DAY_S  # of silence, after which its duplicates are no longer known
TREND_MEMORY_S = 30 * DAY_S
FAILURE_MEMORY_S = 365 * DAY_S
STEP = 4096  # rows routed, or windows assessed, at a time: bounds the memory for a large batch

_REFUSALS = {
    routing.NO_DRIVE: ("too_many_vehicles", f"more than {MAX_DRIVES} vehicles and drives"),
    routing.BAD_TIME: ("impossible_time", "the time is not between the years 1897 and 2106"),
    routing.WINDOW_FULL: (
        "too_many_readings",
        f"more than {routing.MAX_WINDOW_ROWS} readings of one drive in one window",
    ),
    routing.TOO_MANY_WINDOWS: (
        "too_many_windows",
        f"more than {routing.MAX_OPEN_WINDOWS} windows open ahead of the drive's clock",
    ),
    routing.BUFFER_FULL: ("too_many_readings", "the buffer for all open windows is full"),
}


class ReadingWindows:
    """Aggregates readings in event-time windows, for each vehicle and drive, and assesses them.

    Without `ideal_indexes`, a result lists only the indexes that have declined or had excursions,
    which makes it much cheaper to build.
    """

    def __init__(
        self, assessors: Assessors, snapshot: bytes | None = None, ideal_indexes: bool = True
    ) -> None:
        self._assessors, self._ideal_indexes = assessors, ideal_indexes
        self._state = State(assessors) if snapshot is None else restore(assessors, snapshot)
        self._code_hashes = np.frombuffer(
            b"".join(hashlib.sha256(code.encode()).digest()[:8] for code in assessors.codes), "<i8"
        ).copy()
        self._batch_codes = assessors.codes
        self._columns = np.arange(len(assessors.codes))
        self._order = np.empty(routing.MAX_WINDOW_ROWS, np.int64)
        self._times_ns = np.empty(routing.MAX_WINDOW_ROWS, np.int64)

    def feed(self, batch: ReadingBatch) -> Results:
        """Results of the windows that `batch` closes. Codes that no profile has are ignored."""
        if batch.codes != self._batch_codes:
            column = {code: position for position, code in enumerate(batch.codes)}
            self._columns = np.array([column.get(code, NONE) for code in self._assessors.codes])
            self._batch_codes = batch.codes
        results = Results()
        for first in range(0, len(batch.times_ns), STEP):
            self._route(batch, slice(first, first + STEP), results)
        return results

    def sweep(self, clock_s: float) -> Results:
        """Closes the windows of drives that have been silent, and forgets what has lapsed."""
        state = self._state
        drives = state.drives[: len(state.sources)]
        drives["seen_clock_s"][drives["seen_sweep"] == state.sweeps] = clock_s
        silent_s = clock_s - drives["seen_clock_s"]
        silent = (silent_s >= EXPIRY_S) & (state.sweeps - drives["seen_sweep"] >= EXPIRY_SWEEPS)
        state.sweeps += 1
        if not silent.any():
            return Results()
        expired = np.flatnonzero(silent & (drives["first_window"] != NONE))
        results = Results(assessments=self._drain(expired, for_good=True))
        stale = silent & (silent_s >= MEMORY_S)
        drives["runs"][stale], drives["late_ns"][stale] = 0, NEVER
        state.forget(np.flatnonzero(stale & (silent_s >= drives["keep_s"])).tolist())
        return results

    def idle(self) -> list[Assessment]:
        """Provisional results, once each, for the drives not fed since the previous call."""
        drives = self._state.drives[: len(self._state.sources)]
        quiet = np.flatnonzero((drives["quiet"] == 1) & (drives["first_window"] != NONE))
        drives["quiet"] = np.minimum(drives["quiet"] + 1, 2)
        return self._drain(quiet, for_good=False)

    def finish(self) -> Results:
        """Closes every window."""
        drives = self._state.drives[: len(self._state.sources)]
        still_open = np.flatnonzero(drives["first_window"] != NONE)
        return Results(assessments=self._drain(still_open, for_good=True))

    def snapshot(self) -> bytes:
        return dump(self._state)

    def _slots(self, vehicles: Sequence[str], drives: Sequence[str]) -> Integers:
        known = self._state.slots
        try:
            slots = map(known.__getitem__, zip(vehicles, drives, strict=True))
            return np.fromiter(slots, np.int64, len(vehicles))
        except KeyError:
            sources = list(zip(vehicles, drives, strict=True))
            self._state.admit([source for source in dict.fromkeys(sources) if source not in known])
            return np.fromiter(map(known.get, sources, repeat(NONE)), np.int64, len(sources))

    def _route(self, batch: ReadingBatch, part: slice, results: Results) -> None:
        state, assessors = self._state, self._assessors
        slots = self._slots(batch.vehicles[part], batch.drives[part])
        state.reserve(len(slots))
        closed, outcomes = np.empty(len(state.windows), np.int64), np.empty(len(slots), np.int8)
        used, count = routing.route(
            slots,
            # Copies, so that read-only or strided input doesn't compile another version.
            np.array(batch.times_ns[part], np.int64),
            np.array(batch.values[part], np.float64, order="C"),
            self._columns,
            self._code_hashes,
            assessors.window_ns,
            assessors.grace_ns,
            state.max_rows,
            state.sweeps,
            state.pools,
            state.drives,
            state.windows,
            state.rows,
            state.samples,
            state.runs,
            self._order,
            closed,
            outcomes,
        )
        results.used += used
        if used < len(slots):
            results.duplicates += int((outcomes == routing.DUPLICATE).sum())
            for row in np.flatnonzero(outcomes > routing.DUPLICATE):
                offset = int(batch.offsets[part][row])
                results.rejected.append(Rejected(offset, *_REFUSALS[outcomes[row]]))
        if count:
            results.assessments += self._assess(closed[:count], for_good=True)

    def _drain(self, slots: Integers, for_good: bool) -> list[Assessment]:
        state, assessors = self._state, self._assessors
        if not len(slots):
            return []
        slots = np.array(sorted(slots.tolist(), key=state.sources.__getitem__))
        closed = np.empty(len(state.windows), np.int64)
        count = routing.drain(
            slots,
            for_good,
            assessors.window_ns,
            assessors.grace_ns,
            state.pools,
            state.drives,
            state.windows,
            state.rows,
            state.runs,
            self._order,
            closed,
        )
        assessments = self._assess(closed[:count], for_good)
        if for_good:
            state.drives["keep_s"][slots] = self._worth_keeping_s(slots)
        return assessments

    def _worth_keeping_s(self, slots: Integers) -> np.ndarray:
        """For each drive, the longest that any value or trend of its could still matter."""
        state = self._state
        rules = self._assessors.rules[state.drives["profile"][slots]]
        held = state.memory["held"][LIVE, slots]
        conditional = rules["condition"] != NONE
        keep_s = np.maximum(rules["max_age_ns"], rules["hold_ns"] * conditional) / NS_PER_S
        keep_s[conditional & (normalise_all(held, rules) < WORSE_BELOW)] = FAILURE_MEMORY_S
        keep_s[np.isnan(held)] = 0
        trend_s = TREND_MEMORY_S * (state.trends["points"][slots] > 1)
        return np.maximum(keep_s, trend_s).max(axis=1)

    def _with_patterns(self, closed: Integers, positions: np.ndarray, for_good: bool) -> np.ndarray:
        """The samples, with those of pattern indexes computed for the windows in `closed`."""
        state, samples = self._state, self._state.samples
        for position, member in enumerate(self._assessors.members):
            for pattern in member.patterns:
                if not for_good and samples is state.samples:
                    samples = samples.copy()
                own = closed[positions == position]
                measure_pattern(own, *pattern, state.windows, state.rows, samples, self._order)
        return samples

    def _assess(self, closed: Integers, for_good: bool) -> list[Assessment]:
        state, assessors = self._state, self._assessors
        slots = state.windows["drive"][closed].astype(np.int64)
        memory, homes = state.memory, slots
        if not for_good:
            distinct, homes = np.unique(slots, return_inverse=True)
            memory = state.memory[: LIVE + 1].take(distinct, axis=1)
        samples = self._with_patterns(closed, state.drives["profile"][slots], for_good)
        assessments = []
        for first in range(0, len(closed), STEP):
            part = slice(first, first + STEP)
            jobs = closed[part]
            summaries = np.zeros((len(jobs), len(assessors.codes)), tables.SUMMARY)
            forecasts = np.empty((summaries.size, 6))
            shared = assessors.window_ns, assessors.rules, state.drives, state.windows
            aggregate(
                jobs,
                homes[part],
                *shared,
                state.rows,
                samples,
                memory,
                self._order,
                self._times_ns,
                summaries,
            )
            count = follow_trends(
                jobs, for_good, *shared, summaries, state.trends, state.history, forecasts
            )
            headings = zip(
                *zip(*map(state.sources.__getitem__, slots[part].tolist()), strict=True),
                state.windows["stamp_ns"][jobs].tolist(),
                state.windows["late"][jobs].tolist(),
                strict=True,
            )
            assessments += assessors.assess(
                state.drives["profile"][slots[part]],
                list(headings),
                summaries,
                forecasts[:count].tolist(),
                self._ideal_indexes,
            )
        if for_good:
            routing.release(closed, state.pools, state.windows, state.rows)
        return assessments
