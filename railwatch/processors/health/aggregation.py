"""Reduces a window's readings to one value for each index."""

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import exact_kernel, exact_step
from railwatch.processors.health.routing import Integers, list_rows
from railwatch.processors.health.tables import LATE, LIVE, NEVER, NONE, Table
from railwatch.schemas.health import EDGES

RUN = 3  # samples that make a value sustained
WORSE_BELOW = EDGES[-2]


@exact_step
def normalise(x: float, rule: np.void) -> float:
    """1 between the ideal limits, 0 at or past a failure limit, linear in between; NaN stays."""
    if rule["ideal_low"] <= x <= rule["ideal_high"]:
        return 1.0
    if x < rule["ideal_low"]:
        r = (x - rule["fail_low"]) / (rule["ideal_low"] - rule["fail_low"])
    else:
        r = (rule["fail_high"] - x) / (rule["fail_high"] - rule["ideal_high"])
    # Rounded, so that a reading on a band's edge isn't pushed over it by binary fractions.
    return 0.0 if r <= 0 else np.rint(r * 1e12) / 1e12


def normalise_all(values: NDArray[np.float64], rules: Table) -> NDArray[np.float64]:
    """`normalise` for each of `values`, by the rule in the same place."""
    r = values.flatten()
    _normalise_in_place(r, np.broadcast_to(rules, values.shape).flatten())
    return r.reshape(values.shape)


@exact_kernel
def _normalise_in_place(values: NDArray[np.float64], rules: Table) -> None:
    for i in range(len(values)):
        values[i] = normalise(values[i], rules[i])


@exact_kernel
def aggregate(
    closed: Integers,
    homes: Integers,
    window_ns: int,
    rules: Table,
    drives: Table,
    windows: Table,
    rows: Table,
    samples: NDArray[np.float64],
    memory: Table,
    order: Integers,
    times_ns: Integers,
    summaries: Table,
) -> None:
    """Fills `summaries`, (closed, codes), and updates `memory`, (lanes, homes, codes)."""
    for job in range(len(closed)):
        window = windows[closed[job]]
        drive, home, count = drives[window["drive"]], homes[job], window["rows"]
        list_rows(window, rows, order)
        for i in range(count):
            times_ns[i] = rows[order[i]]["time_ns"]
        if window["detached"]:
            _prepare_late_lane(memory, home, window["start_ns"], times_ns[0], drive)
        carried = memory[LATE if window["detached"] else LIVE, home]
        own_rules = rules[drive["profile"]]
        for code in range(len(own_rules)):
            if own_rules[code]["is_index"]:
                _summarise(
                    code,
                    own_rules,
                    carried,
                    window,
                    window_ns,
                    order,
                    times_ns,
                    samples,
                    summaries[job, code],
                )
        for code in range(len(own_rules)):
            for i in range(count - 1, -1, -1):
                if not np.isnan(samples[order[i], code]):
                    carried[code]["reading"] = samples[order[i], code]
                    carried[code]["reading_ns"] = times_ns[i]
                    break


@exact_step
def _prepare_late_lane(
    memory: Table, home: int, start_ns: int, first_ns: int, drive: np.void
) -> None:
    """A backlog carries its own memory forward, and borrows the live values that precede it."""
    afresh = drive["late_ns"] == NEVER or start_ns < drive["late_ns"]
    drive["late_ns"] = start_ns
    for code in range(memory.shape[2]):
        late = memory[LATE, home, code]
        if afresh:
            late["last"] = late["before"] = late["held"] = late["reading"] = np.nan
            late["sampled_ns"] = late["reading_ns"] = NEVER
            late["unsampled_ns"] = 0
        if late["reading_ns"] < memory[LIVE, home, code]["reading_ns"] <= first_ns:
            memory[LATE, home, code] = memory[LIVE, home, code]


@exact_step
def _summarise(
    code: int,
    rules: Table,
    carried: Table,
    window: np.void,
    window_ns: int,
    order: Integers,
    times_ns: Integers,
    samples: NDArray[np.float64],
    summary: np.void,
) -> None:
    rule, own, count = rules[code], carried[code], window["rows"]
    condition = rule["condition"]
    gate, gate_ns, gate_age_ns, cursor, gate_opened = np.nan, NEVER, 0, 0, False
    if condition != NONE:
        gate, gate_ns = carried[condition]["reading"], carried[condition]["reading_ns"]
        gate_age_ns = rules[condition]["max_age_ns"]
    # Clipped, a wild sample can't drag a day's mean far.
    floor = 2 * rule["fail_low"] - rule["ideal_low"]
    ceiling = 2 * rule["fail_high"] - rule["ideal_high"]

    x0, x1, x2 = own["last"], own["before"], np.nan
    r0, r1, r2 = normalise(x0, rule), normalise(x1, rule), np.nan
    value, lowest, total = np.nan, 2.0, 0.0
    counted = skipped = excursions = 0
    for i in range(count):
        # The condition's reading may be in another message with the same time.
        while condition != NONE and cursor < count and times_ns[cursor] <= times_ns[i]:
            if not np.isnan(samples[order[cursor], condition]):
                gate, gate_ns = samples[order[cursor], condition], times_ns[cursor]
                gate_opened |= rule["at_least"] <= gate <= rule["at_most"]
            cursor += 1
        x = samples[order[i], code]
        if np.isnan(x):
            continue
        unmet = gate < rule["at_least"] or gate > rule["at_most"]
        if unmet and times_ns[i] - gate_ns <= gate_age_ns:
            skipped += 1
            continue
        x0, x1, x2 = x, x0, x1
        r0, r1, r2 = normalise(x, rule), r0, r1
        counted += 1
        excursions += r0 == 0
        total += floor if x < floor else ceiling if x > ceiling else x
        own["sampled_ns"] = times_ns[i]
        best_x, best_r = x0, r0
        if rule["sustained"]:
            if np.isnan(x2):
                continue
            if r1 > best_r:
                best_x, best_r = x1, r1
            if r2 > best_r:
                best_x, best_r = x2, r2
        if best_r <= lowest:
            value, lowest = best_x, best_r
    own["last"], own["before"] = x0, x1

    held_r = normalise(own["held"], rule)
    if counted:
        own["unsampled_ns"] = 0
        # A condition that flickers on in a parked vehicle neither heals nor fails it.
        flicker = rule["sustained"] and counted < RUN <= skipped
        if np.isnan(value) and not flicker:
            value = x1 if r1 > r0 else x0
        elif flicker and not lowest <= (held_r if held_r < 1 else 1.0):
            value = own["held"]
        own["held"] = value if rule["sustained"] else x0
        if rule["sustained"] and condition == NONE and not np.isnan(x2):
            # A recovery that two of the last three samples show is what carries forward.
            middle_x, middle_r = _middle(x0, r0, x1, r1, x2, r2)
            if middle_r > lowest:
                own["held"] = middle_x
    else:
        age_ns = window["start_ns"] - own["sampled_ns"]
        if gate_ns == NEVER:
            lapsed = age_ns > rule["max_age_ns"]
        else:
            # Only time with the condition met ages the value, and waiting never clears a failure.
            lapsed = own["unsampled_ns"] > rule["max_age_ns"] or (
                age_ns > rule["hold_ns"] and held_r >= WORSE_BELOW
            )
            own["unsampled_ns"] += window_ns if gate_opened and not skipped else 0
        value = np.nan if lapsed else own["held"]
    summary["value"], summary["r"] = value, normalise(value, rule)
    summary["total"], summary["samples"] = total, counted
    summary["excursions"], summary["waiting"] = excursions, skipped > 0
    met = (counted > 0 or gate_opened or gate_ns == NEVER) and not counted < RUN <= skipped
    summary["active"] = condition != NONE and met


@exact_step
def _middle(
    x0: float, r0: float, x1: float, r1: float, x2: float, r2: float
) -> tuple[float, float]:
    if r1 <= r0 <= r2 or r2 <= r0 <= r1:
        return x0, r0
    if r0 <= r1 <= r2 or r2 <= r1 <= r0:
        return x1, r1
    return x2, r2
