"""Forecasts when a declining index will reach its failure limit.

Each index keeps the means of its last POINTS days with samples, so a day's duty cycle is never
taken for wear. When a day ends, a straight line is fitted to the longest recent stretch that is
straight, and its crossing is bounded by Fieller's method.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from railwatch.processors.compiled import exact_kernel, exact_step
from railwatch.processors.health.routing import Integers
from railwatch.processors.health.tables import Table

POINTS = 28
MIN_POINTS = 7
MAX_REACH = 12  # how far ahead a line is trusted, in lengths of the stretch behind it
PERSISTENCE = 0.3, 0.8  # of a day's noise into the next: weather and duty always leave some
DAY_NS = 86_400 * 10**9

# Student's t by number of points. Every index is tested every day, so "clear" must be strict.
_FREEDOM = np.maximum(np.arange(POINTS + 1) - 2, 1)
CLEAR_T = stdtrit(_FREEDOM, 1 - 1e-6)
INTERVAL_T = stdtrit(_FREEDOM, 0.995)
BENT_T = stdtrit(np.maximum(_FREEDOM - 2, 1), 0.99)


@exact_kernel
def follow_trends(
    closed: Integers,
    for_good: bool,
    window_ns: int,
    rules: Table,
    drives: Table,
    windows: Table,
    summaries: Table,
    trends: Table,
    history: Table,
    forecasts: NDArray[np.float64],
) -> int:
    """Adds live windows to the history if `for_good`, and returns how many forecasts stand.

    Each is a row of `forecasts`: job, code, slope per day, and days to the limit with their bounds.
    """
    count = 0
    days, means = np.empty(POINTS), np.empty(POINTS)
    for job in range(len(closed)):
        window = windows[closed[job]]
        if window["detached"]:
            continue
        slot, day = window["drive"], window["start_ns"] // DAY_NS
        now = (window["start_ns"] + window_ns // 2) / DAY_NS
        for code in range(summaries.shape[1]):
            summary, trend = summaries[job, code], trends[slot, code]
            rule = rules[drives[slot]["profile"], code]
            if for_good and summary["samples"]:
                if trend["samples"] and day > trend["day"]:
                    point = history[trend["points"] % POINTS, slot, code]
                    point["day"] = trend["total_days"] / trend["samples"]
                    point["mean"] = trend["total"] / trend["samples"]
                    trend["points"] += 1
                    trend["total"] = trend["total_days"] = trend["samples"] = 0
                    known = trend["points"] if trend["points"] < POINTS else POINTS
                    for age in range(known):
                        point = history[(trend["points"] - 1 - age) % POINTS, slot, code]
                        days[age], means[age] = point["day"], point["mean"]
                    _forecast(days, means, known, rule, trend)
                if not trend["samples"] or day == trend["day"]:
                    trend["day"] = day
                    trend["total"] += summary["total"]
                    trend["total_days"] += summary["samples"] * now
                    trend["samples"] += summary["samples"]
            if trend["slope_per_day"] != 0 and summary["r"] > 0 and trend["late_day"] > now:
                forecasts[count, 0], forecasts[count, 1] = job, code
                forecasts[count, 2] = trend["slope_per_day"]
                forecasts[count, 3] = trend["limit_day"] - now if trend["limit_day"] > now else 0.0
                forecasts[count, 4] = trend["early_day"] - now if trend["early_day"] > now else 0.0
                forecasts[count, 5] = trend["late_day"] - now
                count += 1
    return count


@exact_step
def _forecast(
    days: NDArray[np.float64], means: NDArray[np.float64], count: int, rule: np.void, trend: np.void
) -> None:
    """Sets or clears the forecast in `trend` from `count` points, newest first."""
    trend["slope_per_day"] = 0.0
    while count >= MIN_POINTS:
        centre, level, slope, spread, misfit, persistence = _line(days, means, 0, count)
        # The history's own rounding is the least noise there can be.
        noise_floor = (2e-7 * level) ** 2
        half = count // 2
        _, _, recent_slope, _, recent_misfit, _ = _line(days, means, 0, half)
        halves = recent_misfit + _line(days, means, half, count)[4]
        bent = (misfit - halves) / 2 > BENT_T[count] ** 2 / 2 * halves / (count - 4)
        # A bend too slight to matter is no reason to drop half the evidence.
        if bent and misfit > 1e-4 * slope * slope * spread:
            count = count * 2 // 3
            continue

        # Days that resemble their neighbours are worth fewer independent ones. The residuals of
        # a short line understate that likeness, by about (2 + 4 rho) / n.
        persistence += (2 + 4 * persistence) / count
        persistence = min(max(persistence, PERSISTENCE[0]), PERSISTENCE[1])
        variance = misfit / (count - 2) * (1 + persistence) / (1 - persistence) + noise_floor
        if slope * slope * spread <= CLEAR_T[count] ** 2 * variance:
            return
        ahead = ((rule["fail_high"] if slope > 0 else rule["fail_low"]) - level) / slope
        if not 0 < ahead <= MAX_REACH * (days[0] - days[count - 1]):
            return
        doubt = INTERVAL_T[count] ** 2 * variance / (slope * slope * spread)
        margin = np.sqrt(doubt * (ahead * ahead + (1 - doubt) * spread / count))
        trend["slope_per_day"], trend["limit_day"] = slope, centre + ahead
        # Wear that set in lately can hide in the noise, and leaves the line too shallow.
        steepening = max(recent_slope / slope, 1.0)
        trend["early_day"] = centre + (ahead - margin) / (1 - doubt) / steepening
        trend["late_day"] = centre + (ahead + margin) / (1 - doubt)
        return


@exact_step
def _line(
    days: NDArray[np.float64], means: NDArray[np.float64], first: int, stop: int
) -> tuple[float, float, float, float, float, float]:
    """Mean day, mean value, slope, squares of days and of residuals, and their autocorrelation."""
    centre = level = spread = product = misfit = lagged = previous = 0.0
    for i in range(first, stop):
        centre += days[i]
        level += means[i]
    centre, level = centre / (stop - first), level / (stop - first)
    for i in range(first, stop):
        spread += (days[i] - centre) * (days[i] - centre)
        product += (days[i] - centre) * (means[i] - level)
    slope = product / spread
    for i in range(first, stop):
        residual = means[i] - level - slope * (days[i] - centre)
        misfit += residual * residual
        lagged += residual * previous
        previous = residual
    return centre, level, slope, spread, misfit, lagged / misfit if misfit > 0 else 0.0
