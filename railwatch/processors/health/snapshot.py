"""The state of all drives as bytes, and back.

A snapshot holds raw readings under their codes, and no slot or chain, so it also restores under
another profile or window length.
"""

import msgspec
import numpy as np
import zstandard

from railwatch.processors.compiled import exact_kernel
from railwatch.processors.health import tables
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.duplicates import RUNS
from railwatch.processors.health.routing import MAX_WINDOW_ROWS, Integers
from railwatch.processors.health.state import Source, State
from railwatch.processors.health.tables import LATE, LIVE, NEVER, NONE, Table
from railwatch.processors.health.trend import POINTS
from railwatch.schemas.errors import RailwatchError

VERSION = 1
_WINDOW_FIELDS = ("drive", "rows", "detached", "fed_clock_ns", "fed_turn")
_DRIVE_FIELDS = tuple(
    name for name in tables.DRIVE.names or () if name not in ("first_window", "profile", "quiet")
)


class _Body(msgspec.Struct):
    """Arrays are stored as their bytes; `drives` and `windows` a field at a time."""

    model_id: str
    codes: tuple[str, ...]
    sweeps: int
    sources: list[Source]
    drives: dict[str, memoryview]
    live_memory: memoryview
    late_memory: memoryview  # of the drives that have a late lane
    runs: memoryview
    trends: memoryview
    history: memoryview
    windows: dict[str, memoryview]  # by drive, earliest first
    time_steps_ns: memoryview  # of the windows' rows, oldest first
    subsets: memoryview
    samples: memoryview  # (codes, rows): a column's values resemble each other


def dump(state: State) -> bytes:
    count = len(state.sources)
    drives, trends = state.drives[:count], state.trends[:count]
    _, _, row_count, window_count = state.pools.item()
    open_windows = np.empty(window_count, np.int64)
    times_ns, subsets = np.empty(row_count, np.int64), np.empty(row_count, np.int64)
    samples = np.empty((state.samples.shape[1], row_count))
    _flatten(
        drives, state.windows, state.rows, state.samples, open_windows, times_ns, subsets, samples
    )
    runs, points = _filled(drives["runs"], RUNS), _filled(trends["points"], POINTS)
    body = _Body(
        state.assessors.model_id,
        state.assessors.codes,
        state.sweeps,
        state.sources,
        {name: _bytes(drives[name]) for name in _DRIVE_FIELDS},
        _bytes(state.memory[LIVE, :count]),
        _bytes(state.memory[LATE, :count][drives["late_ns"] != NEVER]),
        _bytes(state.runs[: len(runs), :count][runs]),
        _bytes(trends),
        _bytes(state.history[: len(points), :count][points]),
        {name: _bytes(state.windows[name][open_windows]) for name in _WINDOW_FIELDS},
        _bytes(np.diff(times_ns, prepend=0)),
        _bytes(subsets),
        _bytes(samples),
    )
    packer = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return bytes([VERSION]) + packer.compress(msgspec.msgpack.encode(body))


def restore(assessors: Assessors, snapshot: bytes) -> State:
    if snapshot[:1] != bytes([VERSION]):
        found = snapshot[0] if snapshot else "none"
        raise RailwatchError(f"health snapshot: format {found}, but this version reads {VERSION}")
    try:
        body = msgspec.msgpack.decode(zstandard.decompress(snapshot[1:]), type=_Body)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise RailwatchError(f"health snapshot: damaged ({error})") from None

    state = State(assessors)
    state.sweeps = body.sweeps
    state.admit(body.sources)
    count, width = len(body.sources), len(body.codes)
    drives = state.drives[:count]
    for name in _DRIVE_FIELDS:
        drives[name] = np.frombuffer(body.drives[name], tables.DRIVE[name])
    drives["quiet"] = 1

    saved = {code: column for column, code in enumerate(body.codes)}
    new = [column for column, code in enumerate(assessors.codes) if code in saved]
    old = [saved[assessors.codes[column]] for column in new]

    def columns(data: memoryview, dtype: np.dtype) -> Table:
        return np.frombuffer(data, dtype).reshape(-1, width)

    state.memory[LIVE, :count][:, new] = columns(body.live_memory, tables.MEMORY)[:, old]
    late = np.flatnonzero(drives["late_ns"] != NEVER)
    state.memory[LATE, late] = tables.BLANK_MEMORY
    state.memory[LATE, late[:, None], new] = columns(body.late_memory, tables.MEMORY)[:, old]

    runs = _filled(drives["runs"], RUNS)
    state.runs[: len(runs), :count][runs] = np.frombuffer(body.runs, tables.RUN)

    trends = columns(body.trends, tables.TREND)
    points = _filled(trends["points"], POINTS)
    history = np.zeros(points.shape, tables.POINT)
    history[points] = np.frombuffer(body.history, tables.POINT)
    state.trends[:count, new] = trends[:, old]
    state.history[: len(points), :count, new] = history[:, :, old]
    if body.model_id != assessors.model_id:
        state.trends["slope_per_day"] = 0  # forecasts were made against other limits

    samples = np.frombuffer(body.samples).reshape(width, -1)
    _reopen(state, body)
    state.samples[: samples.shape[1]] = np.nan
    state.samples[: samples.shape[1], new] = samples[old].T
    return state


def _reopen(state: State, body: _Body) -> None:
    """Groups the saved rows into windows on the present grid."""
    window_ns, drives = state.assessors.window_ns, state.drives[: len(body.sources)]
    # On another grid, a window that overlaps a closed one counts as closed.
    lone_ns, closed_ns = drives["lone_ns"], drives["closed_ns"]
    closed_ns += np.where(closed_ns == NEVER, 0, -closed_ns % window_ns)
    lone_ns -= np.where(lone_ns == NEVER, 0, lone_ns % window_ns)

    times_ns = np.frombuffer(body.time_steps_ns, np.int64).cumsum()
    if not len(times_ns):
        return
    saved = {name: np.frombuffer(data, tables.WINDOW[name]) for name, data in body.windows.items()}
    origins = np.repeat(np.arange(len(saved["rows"])), saved["rows"])
    slots, starts_ns = saved["drive"][origins], times_ns - times_ns % window_ns
    firsts = np.flatnonzero(np.r_[True, (np.diff(slots) != 0) | (np.diff(starts_ns) != 0)])
    lasts = np.r_[firsts[1:], len(times_ns)] - 1
    if (lasts - firsts).max() >= MAX_WINDOW_ROWS:
        raise RailwatchError(
            f"health.window_s is too long: an open window would pass {MAX_WINDOW_ROWS} readings"
        )

    rows = state.rows = np.zeros(len(times_ns), tables.ROW)
    rows["time_ns"], rows["subset"] = times_ns, np.frombuffer(body.subsets, np.int64)
    rows["next"] = np.arange(len(rows)) - 1
    rows["next"][firsts] = NONE
    state.samples = np.empty((len(rows), state.samples.shape[1]))

    windows = state.windows = np.zeros(len(firsts), tables.WINDOW)
    slots, starts_ns = slots[firsts], starts_ns[firsts]
    for name in ("drive", "detached", "fed_clock_ns", "fed_turn"):
        windows[name] = saved[name][origins[lasts]]
    windows["start_ns"], windows["newest_ns"] = starts_ns, times_ns[lasts]
    windows["oldest_row"], windows["newest_row"], windows["rows"] = (
        firsts,
        lasts,
        lasts - firsts + 1,
    )
    windows["late"] = (starts_ns < closed_ns[slots]) | (starts_ns == lone_ns[slots])
    windows["detached"] &= windows["late"]
    windows["next"] = np.where(np.diff(slots, append=NONE) == 0, np.arange(len(slots)) + 1, NONE)
    heads = np.flatnonzero(np.diff(slots, prepend=NONE))
    drives["first_window"][slots[heads]] = heads
    state.pools[0] = NONE, NONE, len(rows), len(windows)


def _filled(counts: np.ndarray, size: int) -> np.ndarray:
    """Which places are in use, along a new first axis, in rings that have had `counts` entries."""
    return np.less.outer(np.arange(min(counts.max(initial=0), size)), counts)


def _bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


@exact_kernel
def _flatten(
    drives: Table,
    windows: Table,
    rows: Table,
    samples: np.ndarray,
    open_windows: Integers,
    times_ns: Integers,
    subsets: Integers,
    columns: np.ndarray,
) -> None:
    count = stop = 0
    for slot in range(len(drives)):
        at = drives[slot]["first_window"]
        while at != NONE:
            open_windows[count] = at
            count += 1
            stop += windows[at]["rows"]
            row, place = windows[at]["newest_row"], stop
            while row != NONE:
                place -= 1
                times_ns[place], subsets[place] = rows[row]["time_ns"], rows[row]["subset"]
                for code in range(samples.shape[1]):
                    columns[code, place] = samples[row, code]
                row = rows[row]["next"]
            at = windows[at]["next"]
