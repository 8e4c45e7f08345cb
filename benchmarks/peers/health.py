"""The built-in health assessment as one would write it for another stream engine.

Vectorised NumPy over a batch of closed windows, and scikit-learn's SVMs called once a batch. The
engine does the windowing, and keeps `memory`. Every reading is taken to supply the condition's
index, as the benchmark's do. Forecasts are a plain least-squares line through daily means.
"""

import tomllib
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

PROFILE = Path(__file__).parents[2] / "railwatch" / "profiles" / "traction.toml"
WINDOW_S, DAY_S = 60, 86_400
LEVELS = ("better", "good", "ordinary", "bad", "worse", "unknown")
ACTIONS = (
    "The maintenance interval may be lengthened",
    "Keep to the maintenance schedule",
    "Move up the maintenance queue",
    "Maintain at the earliest opportunity",
    "Repair or replace now",
    "Restore the missing readings",
)
EDGES = np.array([1, 0.875, 0.625, 0.375, 0.125, 0])
CAP = (0, 0.125, 0.25, 0.5, 0.875, 1), (0, 0.125, 0.375, 0.625, 0.875, 1)
# Combined once, offline: `railwatch weights` prints them.
WEIGHTS = np.array(
    [
        *(0.0707789, 0.1157228, 0.1200676, 0.0570671),
        *(0.0236691, 0.0355494, 0.0291962, 0.0358156, 0.0293505, 0.0282373),
        *(0.1152858, 0.1229174, 0.1254332),
        *(0.0345290, 0.0331066, 0.0232735),
    ]
)

_components = tomllib.loads(PROFILE.read_text(encoding="utf-8"))["components"]
_indexes = [index for component in _components for index in component["indexes"]]
CODES = tuple(index["code"] for index in _indexes)


def _setting(key, default):
    return np.array([index.get(key, default) for index in _indexes])


_FAIL_LOW, _IDEAL_LOW = _setting("fail_low", -2e30), _setting("ideal_low", -1e30)
_IDEAL_HIGH, _FAIL_HIGH = _setting("ideal_high", 1e30), _setting("fail_high", 2e30)
_LIMITS = np.array([_FAIL_LOW, _IDEAL_LOW - _FAIL_LOW, _FAIL_HIGH, _FAIL_HIGH - _IDEAL_HIGH])
_SUSTAINED = _setting("aggregate", "sustained") == "sustained"
_MAX_AGE_S, _HOLD_S = _setting("max_age_s", 600), 14 * DAY_S
_AT_LEAST = np.array([when.get("at_least", -np.inf) for when in _setting("when", {})])
_GATE, _GATED = CODES.index("C22"), np.isfinite(_AT_LEAST)
_PAIRS = list(combinations(range(5), 2))
_ADJACENT = [_PAIRS.index((level, level + 1)) for level in range(4)]
_FIRST, _SECOND = np.eye(5)[np.transpose(_PAIRS)]

# What a vehicle carries for each index: its last two samples, the value that stands in while it
# has none and when it was taken, and the day with its total and count of samples.
_BLANK = np.repeat([np.nan, np.nan, np.nan, 0, 0, 0, 0], len(CODES)).tobytes()


def _machine(columns):
    weights = WEIGHTS[columns] / WEIGHTS[columns].sum()
    rng = np.random.default_rng(0)
    rows = [rng.uniform(EDGES[k + 1], EDGES[k], (80, len(weights)))[:40] for k in range(5)]
    svm = SVC(C=2, gamma=1, decision_function_shape="ovo")
    svm.fit(np.concatenate(rows) * weights, np.repeat(range(5), 40))
    ones, zeros = svm.decision_function([weights, 0 * weights])
    return columns, weights, svm, ones[_ADJACENT[0]], zeros[_ADJACENT[-1]]


_bounds = np.cumsum([0] + [len(component["indexes"]) for component in _components])
_MACHINES = [_machine(part) for part in (slice(None), *map(slice, _bounds, _bounds[1:]))]

_LEVEL_FIELDS = [f'level="{name}",level_number={(k + 1) % 6}i' for k, name in enumerate(LEVELS)]
_COMPONENT_SERIES = [f"health_component,component={each['name']}" for each in _components]
_INDEX_SERIES = [f"health_index,code={code}" for code in CODES]
_ESCAPES = str.maketrans({character: "\\" + character for character in ", ="})


def assess(windows, memory):
    """[(vehicle, start_ns, (readings, 16) floats)] -> a list of points for each window."""
    if not windows:
        return []
    # A vehicle's windows depend on each other, so a round has at most one of each.
    rounds, turns = defaultdict(list), Counter()
    for job, (vehicle, _, _) in enumerate(windows):
        rounds[turns[vehicle]].append(job)
        turns[vehicle] += 1
    shape = len(windows), len(CODES)
    values, excursions, waiting = np.empty(shape), np.empty(shape, int), np.empty(shape, bool)
    forecasts = {}
    for jobs in rounds.values():
        own = [windows[job] for job in jobs]
        values[jobs], excursions[jobs], waiting[jobs] = _aggregate(own, memory)
        forecasts.update((job, memory[windows[job][0]]["forecasts"]) for job in jobs)
    r = _normalise(values, _LIMITS)
    columns = (values, r, excursions, *_score(r, waiting), _contributors(r))
    return [
        _lines(*windows[job][:2], forecasts[job], *row)
        for job, row in enumerate(zip(*(column.tolist() for column in columns), strict=True))
    ]


def _normalise(x, limits):
    fail_low, below, fail_high, above = limits
    return np.minimum((x - fail_low) / below, (fail_high - x) / above).clip(0, 1).round(12)


def _pick(array, places):
    return np.take_along_axis(array, places[..., None], -1)[..., 0]


def _aggregate(windows, memory):
    """Each index's lowest sustained value, its excursions, and whether its condition was unmet."""
    states = [
        memory.setdefault(vehicle, {"carried": _BLANK, "days": {}, "forecasts": {}})
        for vehicle, _, _ in windows
    ]
    carried = np.frombuffer(bytearray().join([state["carried"] for state in states]))
    carried = carried.reshape(len(windows), -1, len(CODES))
    before, last, held, sampled_s, day, total, count = carried.transpose(1, 0, 2)
    start_s = np.array([[start_ns // 10**9] for _, start_ns, _ in windows])

    x = np.full((len(windows), len(CODES), 2 + max(len(w[2]) for w in windows)), np.nan)
    for own, (_, _, readings) in zip(x, windows, strict=True):
        own[:, 2 : 2 + len(readings)] = readings.T
    unmet = x[:, [_GATE]] < _AT_LEAST[:, None]
    skipped = unmet.sum(2)
    x[unmet] = np.nan
    counts = np.isfinite(x)
    counted = counts.sum(2)
    _add_to_day(states, start_s, day, total, count, x.sum(2, where=counts), counted)

    # The samples that count move up behind the two that were carried.
    ragged = (counts[..., 3:] > counts[..., 2:-1]).any(2)
    order = np.argsort(~counts[ragged][:, 2:], kind="stable")
    x[ragged, 2:] = np.take_along_axis(x[ragged, 2:], order, 1)
    x[..., 0], x[..., 1] = before, last
    before[:], last[:] = _pick(x, counted), _pick(x, counted + 1)
    r = _normalise(x, _LIMITS[..., None])
    runs = np.maximum(np.maximum(r[..., 2:], r[..., 1:-1]), r[..., :-2])
    runs[:, ~_SUSTAINED] = r[:, ~_SUSTAINED, 2:]
    np.fmin(runs, 2, out=runs)
    end = runs.shape[2] + 1 - runs[..., ::-1].argmin(2)
    lowest = runs.min(2)
    run = np.take_along_axis(r, end[..., None] - np.arange(3), 2)
    value = _pick(x, end - _SUSTAINED * (run == lowest[..., None]).argmax(2))
    best = np.where(_normalise(before, _LIMITS) > _normalise(last, _LIMITS), before, last)
    value = np.where(lowest > 1, best, value)

    held_r = _normalise(held, _LIMITS)
    flicker = _SUSTAINED & (counted < 3) & (skipped >= 3) & (lowest > np.fmin(held_r, 1))
    value = np.where(flicker, held, value)
    age_s = start_s - sampled_s
    lapsed = np.where(_GATED, (age_s > _HOLD_S) & (held_r >= EDGES[4]), age_s > _MAX_AGE_S)
    value = np.where(counted > 0, value, np.where(lapsed, np.nan, held))
    np.copyto(held, np.where(_SUSTAINED, value, last), where=counted > 0)
    np.copyto(sampled_s, start_s + WINDOW_S, where=counted > 0)
    for state, own in zip(states, carried, strict=True):
        state["carried"] = own.tobytes()
    return value, (r[..., 2:] == 0).sum(2), skipped > 0


def _add_to_day(states, start_s, day, total, count, sums, counted):
    ended = (count > 0) & (start_s // DAY_S > day)
    for job, k in np.argwhere(ended).tolist():
        state, code = states[job], CODES[k]
        point = [float(day[job, k]) + 0.5, float(total[job, k] / count[job, k])]
        points = state["days"][code] = [*state["days"].get(code, [])[-27:], point]
        forecasts = state["forecasts"] | {code: _forecast(points, k)}
        state["forecasts"] = {code: found for code, found in forecasts.items() if found}
    total[ended] = count[ended] = 0
    total += sums
    count += counted
    day[:] = start_s // DAY_S


def _forecast(points, k):
    """The slope, and the likely, earliest and latest day of reaching the limit, if it is clear."""
    if len(points) < 7:
        return None
    days, means = np.transpose(points)
    (slope, level), covariance = np.polyfit(days - days.mean(), means, 1, cov=True)
    error, limit = covariance[0, 0] ** 0.5, _FAIL_HIGH[k] if slope > 0 else _FAIL_LOW[k]
    if abs(slope) <= 8 * error or not 0 < (limit - level) / slope <= 12 * np.ptp(days):
        return None
    slopes = slope + np.sign(slope) * error * np.array([0, 3, -3])
    return [float(slope), *(days.mean() + (limit - level) / slopes).tolist()]


def _band(scores):
    return (scores[..., None] < EDGES[1:5]).sum(-1)


def _score(r, waiting):
    """Scores and levels of the system and its components, and the published model's level."""
    gaps = np.isnan(r)
    r = np.where(gaps, 1, r)
    scores, heard = np.empty((len(r), 5)), np.empty((len(r), 5), bool)
    for number, (columns, weights, svm, at_ones, at_zeros) in enumerate(_MACHINES):
        score = r[:, columns].min(1)
        cap = np.interp(score, *CAP)
        # In the outer bands the cap leaves a component's SVM no say.
        rows = np.flatnonzero((cap > score) | (number == 0))
        if len(rows):
            decisions = svm.decision_function(r[rows, columns] * weights)
            if number == 0:
                published = ((decisions > 0) @ _FIRST + (decisions <= 0) @ _SECOND).argmax(1)
            d = decisions[:, _ADJACENT]
            level = (d < 0).sum(1)
            d = np.c_[d[:, 0] - at_ones, d, d[:, 3] - at_zeros]
            upper, lower = _pick(d, level), _pick(d, level + 1)
            found = EDGES[level + 1] - np.diff(EDGES)[level] * lower / (lower - upper)
            score[rows] = found.clip(score[rows], cap[rows])
        scores[:, number] = np.minimum(score, np.where(gaps[:, columns].any(1), 0.874, 1))
        heard[:, number] = (waiting | ~gaps)[:, columns].any(1)
    scores[:, 0] = scores.min(1)
    levels, published = _band(scores), np.where(heard[:, 0], published, 5)
    heard[:, 0] = heard.all(1) | (levels[:, 0] >= 2)
    return np.where(heard, 100 * scores, -1), np.where(heard, levels, 5), published


def _contributors(r):
    blame = np.where(r < 1, 2 * (_band(r) + (r == 0)) + WEIGHTS * (1 - r), -1)
    order = np.argsort(-blame, kind="stable")[:, :3]
    return np.where(np.take_along_axis(blame, order, 1) < 0, -1, order)


def _lines(vehicle, time_ns, forecasts, values, r, excursions, scores, levels, published, blamed):
    series, time = f",late=false,run=live,vehicle={vehicle.translate(_ESCAPES)}", str(time_ns)
    missing = ",".join([code for code, x in zip(CODES, r, strict=True) if x != x])
    score, level, time_s = scores[0], levels[0], time_ns // 10**9
    lines = [
        f'health{series} {_LEVEL_FIELDS[level]},action="{ACTIONS[level]}",'
        f'incomplete={"true" if missing else "false"},missing="{missing}",'
        f'contributors="{",".join([CODES[k] for k in blamed if k >= 0])}",'
        f'published_level="{LEVELS[published]}",model_id="peer",format=1i,score={score:.9g},'
        f"deficit={-1 if score < 0 else 100 - score:.9g},time_s={time_s}i {time}",
        f"seen{series} time_s={time_s}i {time}",
    ]
    lines += [
        f"{name}{series} {_LEVEL_FIELDS[level]},score={score:.9g} {time}"
        for name, level, score in zip(_COMPONENT_SERIES, levels[1:], scores[1:], strict=True)
    ]
    lines += [
        f"{name}{series} value={value:.9g},r={x:.6g},excursions={count}i {time}"
        for name, value, x, count in zip(_INDEX_SERIES, values, r, excursions, strict=True)
        if x == x
    ]
    for code, (slope, *days) in forecasts.items():
        likely, early, late = (max(day - time_s / DAY_S, 0) for day in days)
        lines.append(
            f"trend,code={code}{series} slope_per_day={slope:.9g},days_to_limit={likely:.9g},"
            f"days_low={early:.9g},days_high={late:.9g} {time}"
        )
    return lines
