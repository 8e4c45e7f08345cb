"""Puts each reading in its window, and decides when windows close.

- Only a drive's own readings move its clock. A step of more than the grace period waits for a
  second reading.
- A window keeps its rows in order of time and subset, so arrival order can't show in its result.
- A reading for a closed window opens a late one, and leaves the clock alone.
"""

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import exact_kernel, exact_step
from railwatch.processors.health.duplicates import recall, remember
from railwatch.processors.health.tables import EARLIEST_NS, LATEST_NS, NEVER, NONE, Table

MAX_WINDOW_ROWS = 65_536
MAX_OPEN_WINDOWS = 64  # of one drive, not counting late ones
MAX_LATE_WINDOWS = 32  # beyond these, the one unfed for longest closes
LATE_PATIENCE_WINDOWS = 2  # of live time without a reading, after which a late window closes
JUMP_SUPPORT = 3  # readings that confirm a jump although older ones come between them

USED, DUPLICATE, NO_DRIVE, BAD_TIME, WINDOW_FULL, TOO_MANY_WINDOWS, BUFFER_FULL = range(7)

Integers = NDArray[np.int64]


@exact_kernel
def route(
    slots: Integers,
    times_ns: Integers,
    values: NDArray[np.float64],
    columns: Integers,
    code_hashes: Integers,
    window_ns: int,
    grace_ns: int,
    max_rows: int,
    sweep: int,
    pools: Table,
    drives: Table,
    windows: Table,
    rows: Table,
    samples: NDArray[np.float64],
    runs: Table,
    order: Integers,
    closed: Integers,
    outcomes: NDArray[np.int8],
) -> tuple[int, int]:
    """Fills `outcomes` and `closed`, and returns how many rows were used and windows closed.

    `columns` gives the column of `values` for each code, or NONE. The pools must have a free row
    and a free window for each reading.
    """
    pool = pools[0]
    used = count = 0
    for i in range(len(slots)):
        slot, time_ns = slots[i], times_ns[i]
        if slot == NONE or not EARLIEST_NS < time_ns < LATEST_NS:
            outcomes[i] = NO_DRIVE if slot == NONE else BAD_TIME
            continue
        drive = drives[slot]
        row = pool["free_row"]  # only taken once the reading is accepted
        subset = 0
        for code in range(len(columns)):
            value = np.nan if columns[code] == NONE else values[i, columns[code]]
            supplied = np.isfinite(value)
            samples[row, code] = value if supplied else np.nan
            subset ^= code_hashes[code] if supplied else 0

        start_ns = time_ns - time_ns % window_ns
        late = start_ns < drive["closed_ns"] or start_ns == drive["lone_ns"]
        before, at, live_windows = NONE, drive["first_window"], 0
        found = NONE
        while at != NONE:
            if windows[at]["start_ns"] < start_ns:
                before = at
            elif windows[at]["start_ns"] == start_ns:
                found = at
            live_windows += not windows[at]["late"]
            at = windows[at]["next"]

        newer, older = NONE, NONE if found == NONE else windows[found]["newest_row"]
        duplicate = late and recall(runs, slot, drive["runs"], time_ns, subset)[0]
        if found != NONE and time_ns <= windows[found]["newest_ns"]:
            if time_ns < rows[windows[found]["oldest_row"]]["time_ns"]:
                newer, older = windows[found]["oldest_row"], NONE
            while older != NONE:
                other = rows[older]
                if other["time_ns"] == time_ns and other["subset"] <= subset:
                    duplicate |= other["subset"] == subset
                    break
                if other["time_ns"] < time_ns:
                    break
                newer, older = older, other["next"]
        if duplicate:
            outcomes[i] = DUPLICATE
            continue

        # Refused readings move the clock too, since closing windows is what makes room.
        if not late:
            _advance(drive, time_ns, window_ns, grace_ns)
        ahead = not late and time_ns > drive["clock_ns"]
        if pool["rows"] >= max_rows:
            outcomes[i] = BUFFER_FULL
        elif found != NONE and windows[found]["rows"] >= MAX_WINDOW_ROWS:
            outcomes[i] = WINDOW_FULL
        elif found == NONE and ahead and live_windows >= MAX_OPEN_WINDOWS:
            outcomes[i] = TOO_MANY_WINDOWS
        else:
            outcomes[i] = USED
            used += 1
            if found == NONE:
                found = pool["free_window"]
                window = windows[found]
                pool["free_window"] = window["next"]
                pool["windows"] += 1
                window["start_ns"], window["newest_ns"] = start_ns, time_ns
                window["drive"], window["rows"], window["late"] = slot, 0, late
                # After a break, the rest of the last window is still the newest that is known.
                window["detached"] = late and not start_ns <= drive["previous_ns"] < time_ns
                drive["late_opened"] += late
                if before == NONE:
                    window["next"], drive["first_window"] = drive["first_window"], found
                else:
                    window["next"], windows[before]["next"] = windows[before]["next"], found
            window, new = windows[found], rows[row]
            pool["free_row"] = new["next"]
            pool["rows"] += 1
            new["time_ns"], new["subset"], new["next"] = time_ns, subset, older
            if newer == NONE:
                window["newest_row"], window["newest_ns"] = row, time_ns
            else:
                rows[newer]["next"] = row
            if older == NONE:
                window["oldest_row"] = row
            window["rows"] += 1
            window["fed_clock_ns"], window["fed_turn"] = drive["clock_ns"], drive["late_opened"]
            drive["seen_sweep"] = sweep
            if not late:
                drive["quiet"] = 0

        before, at = NONE, drive["first_window"]
        while at != NONE:
            window = windows[at]
            if _is_due(window, drive, time_ns if late else NEVER, window_ns, grace_ns):
                if before == NONE:
                    drive["first_window"] = window["next"]
                else:
                    windows[before]["next"] = window["next"]
                _close(window, drive, pool, rows, runs, order)
                closed[count] = at
                count += 1
            else:
                before = at
            at = window["next"]
        passed_ns = drive["clock_ns"] - grace_ns
        if passed_ns - window_ns >= drive["closed_ns"]:
            drive["closed_ns"] = passed_ns - passed_ns % window_ns
    return used, count


@exact_step
def _advance(drive: np.void, time_ns: int, window_ns: int, grace_ns: int) -> None:
    if time_ns > drive["clock_ns"] + grace_ns and time_ns != drive["previous_ns"]:
        witness_ns = drive["previous_ns"]
        # Live data that alternates with a backlog never comes twice in a row.
        if time_ns != drive["jump_ns"]:
            near = -window_ns <= time_ns - drive["jump_ns"] <= window_ns
            drive["jump_support"] = drive["jump_support"] + 1 if near else 1
            if drive["jump_support"] >= JUMP_SUPPORT:
                witness_ns = drive["jump_ns"]
            drive["jump_ns"] = time_ns
        if witness_ns > drive["clock_ns"]:
            drive["clock_ns"] = witness_ns if witness_ns < time_ns else time_ns
    if drive["clock_ns"] < time_ns <= drive["clock_ns"] + grace_ns:
        drive["clock_ns"] = time_ns
    drive["previous_ns"] = time_ns


@exact_step
def _is_due(window: np.void, drive: np.void, late_ns: int, window_ns: int, grace_ns: int) -> bool:
    due_ns = window["start_ns"] + window_ns + grace_ns
    if not window["detached"]:
        return drive["clock_ns"] >= due_ns
    return (
        due_ns <= late_ns < due_ns + window_ns  # its own backlog has moved on
        or drive["clock_ns"] - window["fed_clock_ns"] >= LATE_PATIENCE_WINDOWS * window_ns
        or drive["late_opened"] - window["fed_turn"] >= MAX_LATE_WINDOWS
    )


@exact_step
def list_rows(window: np.void, rows: Table, order: Integers) -> None:
    """Puts a window's rows, oldest first, at the start of `order`."""
    row = window["newest_row"]
    for position in range(window["rows"] - 1, -1, -1):
        order[position] = row
        row = rows[row]["next"]


@exact_step
def _close(
    window: np.void, drive: np.void, pool: np.void, rows: Table, runs: Table, order: Integers
) -> None:
    slot = int(window["drive"])
    list_rows(window, rows, order)
    window["stamp_ns"] = window["start_ns"]
    if window["late"]:
        # Two late windows that begin with the same instant are stored a nanosecond apart.
        first = rows[order[0]]
        same_time = recall(runs, slot, drive["runs"], first["time_ns"], first["subset"])[1]
        window["stamp_ns"] = first["time_ns"] + same_time
    for position in range(window["rows"]):
        row = rows[order[position]]
        drive["runs"] = remember(runs, slot, drive["runs"], row["time_ns"], row["subset"])
    pool["rows"] -= window["rows"]
    pool["windows"] -= 1


@exact_kernel
def drain(
    slots: Integers,
    for_good: bool,
    window_ns: int,
    grace_ns: int,
    pools: Table,
    drives: Table,
    windows: Table,
    rows: Table,
    runs: Table,
    order: Integers,
    closed: Integers,
) -> int:
    """Closes all windows of `slots` for good, or else only lists the live ones, in `closed`."""
    count = 0
    for slot in slots:
        drive = drives[slot]
        confirmed_ns = drive["clock_ns"] + grace_ns
        at = drive["first_window"]
        while at != NONE:
            window = windows[at]
            start_ns = window["start_ns"]
            # A jump that later readings ignored must not pose as the current state.
            stray = start_ns > confirmed_ns and start_ns > drive["previous_ns"] + window_ns
            live = not (window["late"] or stray)
            if for_good:
                if stray and not window["late"]:
                    window["late"] = window["detached"] = True
                ended_ns = start_ns + window_ns if live else NEVER
                if live and start_ns > confirmed_ns and start_ns > drive["lone_ns"]:
                    ended_ns = NEVER if drive["lone_ns"] == NEVER else drive["lone_ns"] + window_ns
                    drive["lone_ns"] = start_ns
                if ended_ns > drive["closed_ns"]:
                    drive["closed_ns"] = ended_ns
                _close(window, drive, pools[0], rows, runs, order)
                drive["first_window"] = window["next"]
            elif live:
                window["stamp_ns"] = start_ns
            if for_good or live:
                closed[count] = at
                count += 1
            at = window["next"]
    return count


@exact_kernel
def release(closed: Integers, pools: Table, windows: Table, rows: Table) -> None:
    """Returns closed windows and their rows to the pools."""
    pool = pools[0]
    for at in closed:
        window = windows[at]
        rows[window["oldest_row"]]["next"] = pool["free_row"]
        pool["free_row"] = window["newest_row"]
        window["next"] = pool["free_window"]
        pool["free_window"] = at
