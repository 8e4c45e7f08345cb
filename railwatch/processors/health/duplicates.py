"""Remembers the readings of closed windows as runs of evenly spaced times.

Each drive has a ring of its latest RUNS runs. A regular clock needs one run until it pauses; at
worst a run holds one reading.
"""

from railwatch.processors.compiled import exact_step
from railwatch.processors.health.tables import Table

RUNS = 256
LOOK_BACK = 32  # runs searched for one to extend, since subsets take turns


@exact_step
def remember(runs: Table, slot: int, count: int, time_ns: int, subset: int) -> int:
    """Adds a reading to a drive that has had `count` runs, and returns its new count."""
    for age in range(count if count < LOOK_BACK else LOOK_BACK):
        run = runs[(count - 1 - age) % RUNS, slot]
        if run["subset"] == subset and time_ns > run["last_ns"]:
            if run["step_ns"] == 0:
                run["step_ns"] = time_ns - run["last_ns"]
            if run["step_ns"] == time_ns - run["last_ns"]:
                run["last_ns"] = time_ns
                return count
    run = runs[count % RUNS, slot]
    run["first_ns"] = run["last_ns"] = time_ns
    run["step_ns"], run["subset"] = 0, subset
    return count + 1


@exact_step
def recall(runs: Table, slot: int, count: int, time_ns: int, subset: int) -> tuple[bool, int]:
    """Whether this reading is remembered, and how many of any subset have its time."""
    seen, same_time = False, 0
    for position in range(count if count < RUNS else RUNS):
        run = runs[position, slot]
        if run["first_ns"] <= time_ns <= run["last_ns"] and (
            run["step_ns"] == 0 or (time_ns - run["first_ns"]) % run["step_ns"] == 0
        ):
            seen |= run["subset"] == subset
            same_time += 1
    return seen, same_time
