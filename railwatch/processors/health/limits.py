"""Proposes a profile from a healthy period, and checks it on windows that it was not fitted to."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from railwatch.processors.health.columns import Series, Timeline, counting_samples
from railwatch.processors.health.combination import Floats
from railwatch.processors.health.limit_fitting import MIN_FENCE_WINDOWS, fit_box, fit_pattern
from railwatch.processors.health.patterns import distances
from railwatch.processors.health.scoring import ORDINARY, Scorer
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.profile import DAY_S, DEFAULT_AGE_S, Component, Index, Profile
from railwatch.schemas.stream import NS_PER_S, ReadingBatch

FALSE_ALARM_SHARE = 0.02  # of held-out healthy windows rated `ordinary` or below, at most
MIN_WINDOWS = 20
MAX_SAMPLE = 20_000  # windows or rows that a fit looks at
FOLDS = 5
# Tried in turn until the held-out windows agree: the share of FALSE_ALARM_SHARE that the fit may
# leave outside, and a factor on every ramp.
CAUTIONS = ((0.9, 1.0), (0.75, 1.0), (0.5, 1.0), (0.25, 1.0), (0.0, 1.0), (0.0, 1.4), (0.0, 2.0))
# A code is a key in messages, which can't hold what JSON escapes. The column still matches it.
_FIT_FOR_A_KEY = dict.fromkeys(range(32), " ") | {ord('"'): "″", ord("\\"): "/"}


class Proposal(NamedTuple):
    profile: Profile
    windows: int
    false_alarm_share: float  # among held-out windows
    skipped: dict[str, str]  # why a column got no new limits


class _Evidence(NamedTuple):
    """An index whose limits are still to be set, and what they are to be set from."""

    subject: Index
    sides: Floats  # (2, windows in order of time)
    step: float  # the readings' resolution


def propose_profile(
    batch: ReadingBatch, window_ns: int, name: str, template: Profile | None = None
) -> Proposal:
    """Limits for each column of `batch`, which is in order of vehicle, drive and time.

    With a `template`, its tree, conditions, open sides and weights stay, and only limits change.
    """
    if not template:
        batch = replace(batch, codes=tuple(code.translate(_FIT_FOR_A_KEY) for code in batch.codes))
    timeline = Timeline(batch, window_ns)
    count = len(timeline.by_time)
    if count < MIN_WINDOWS:
        raise RailwatchError(
            f"limits need readings in at least {MIN_WINDOWS} windows of "
            f"{window_ns / NS_PER_S:g} s, and these fill {count}"
        )
    found, skipped = [], {}
    for index in template.indexes if template else map(_two_sided, batch.codes):
        series = timeline.series(counting_samples(batch, index, timeline.sources))
        if series.window_count() < MIN_WINDOWS:
            skipped[index.code] = f"it has readings in fewer than {MIN_WINDOWS} windows"
        elif not template and _is_counter(series):
            skipped[index.code] = "it only ever rises, like a counter"
        else:
            found.append(_evidence(index if template else _aged(index, series), series, timeline))
    if not found:
        reasons = "; ".join(f"{code}: {reason}" for code, reason in list(skipped.items())[:5])
        raise RailwatchError(f"no column can be given limits ({reasons})")
    if not template:
        found += _pattern_evidence(batch, timeline, found)
        system = Component(name="system", indexes=tuple(each.subject for each in found))
        template = Profile(format=1, name=name, components=(system,))

    limited, share = _calibrated(template, found)
    parts = tuple(
        part.model_copy(update={"indexes": tuple(limited.get(i.code, i) for i in part.indexes)})
        for part in template.components
    )
    note = (
        f"Limits proposed from {count} healthy windows. They mark what is unusual, not what is "
        "unsafe: check them against the datasheets."
    )
    profile = template.model_copy(update={"name": name, "note": note, "components": parts})
    return Proposal(profile, count, share, skipped)


def _calibrated(profile: Profile, found: list[_Evidence]) -> tuple[dict[str, Index], float]:
    """The tightest limits that keep to FALSE_ALARM_SHARE on each stretch of time left out."""
    indexes = [each.subject for each in found]
    sides = np.concatenate([each.sides for each in found])
    steps = np.repeat([each.step for each in found], 2)
    is_open = np.ravel([(index.fail_low is None, index.fail_high is None) for index in indexes])
    # An open side keeps its bulk, which measures the width, but can't spend the budget.
    sides[is_open] = np.minimum(sides[is_open].T, np.nanmedian(sides[is_open], axis=1)).T
    is_pattern = np.repeat([index.pattern is not None for index in indexes], 2)

    def fit(windows: np.ndarray, budget: float) -> Floats:
        """Ranges get half of the budget. Patterns get what is left, among the windows in range."""
        left, box = budget * FALSE_ALARM_SHARE, np.empty((2, len(sides)))
        kinds = [kind for kind in (~is_pattern, is_pattern) if kind.any()]
        for turn, kind in enumerate(kinds):
            own = sides[np.ix_(kind, windows)]
            box[:, kind] = fit_box(own, steps[kind], max(left, 0) / (len(kinds) - turn))
            outside = windows & (box[1, kind] < sides[kind].T).any(axis=1)
            left -= outside.sum() / windows.sum()
            windows = windows & ~outside
        return box

    scorer = Scorer(profile)
    position = {index.code: k for k, index in enumerate(profile.indexes)}
    columns = [position[index.code] for index in indexes]
    folds = np.arange(sides.shape[1]) * FOLDS // sides.shape[1]
    for budget, widening in CAUTIONS:
        r = np.ones((len(folds), len(position)))
        for fold in range(FOLDS):
            ideal, alarm = fit(folds != fold, budget)
            ramps = (sides[:, folds == fold].T - ideal) / (2 * widening * (alarm - ideal))
            worst = np.nan_to_num(ramps * ~is_open).reshape(len(ramps), -1, 2).max(axis=2)
            r[np.ix_(folds == fold, columns)] = np.clip(1 - worst, 0, 1)
        share = float(np.mean(scorer.score(r).levels[:, 0] >= ORDINARY))
        if share <= FALSE_ALARM_SHARE:
            break
    ideal, alarm = fit(folds >= 0, budget).reshape(2, -1, 2)
    limited = map(_with_limits, indexes, ideal, 2 * widening * (alarm - ideal))
    return {index.code: index for index in limited}, share


def _evidence(index: Index, series: Series, timeline: Timeline) -> _Evidence:
    extremes = timeline.extremes(series, sustained=index.aggregate == "sustained")
    gaps = np.diff(np.unique(series.values))
    return _Evidence(index, _thinned(extremes), gaps.min() if len(gaps) else 0.0)


def _pattern_evidence(
    batch: ReadingBatch, timeline: Timeline, found: list[_Evidence]
) -> list[_Evidence]:
    """A pattern over the columns that vary and are read together, if there is enough to go on."""
    codes = [each.subject.code for each in found]
    values = batch.values[:, [batch.codes.index(code) for code in codes]]
    # One wild sample would stretch its column's scale, and so blind the pattern to that column.
    below, above = np.array([np.nanmax(each.sides, axis=1) for each in found]).T
    values[(values < -2 * below - above) | (values > 2 * above + below)] = np.nan
    counts = (~np.isnan(values)).sum(axis=0)
    rows = _sample(len(values))
    varies = np.array([np.nanstd(column) > 1e-9 * np.nanmax(abs(column)) for column in values.T])
    joins = varies & (counts >= 0.8 * counts[varies].max(initial=0))
    values, readings = values[:, joins], tuple(np.array(codes)[joins].tolist())
    rows = rows[~np.isnan(values[rows]).any(axis=1)]
    if len(readings) < 2 or len(np.unique(timeline.windows[rows])) < MIN_FENCE_WINDOWS:
        return []

    # Limits come from distances to states fitted on other stretches, as new readings' will be.
    scales = np.array([np.nanstd(column) for column in values.T])
    place = np.argsort(timeline.by_time)[timeline.windows]
    folds = np.searchsorted(np.quantile(place[rows], np.arange(1, FOLDS) / FOLDS), place)
    held_out = np.empty(len(values))
    for fold in range(FOLDS):
        pattern = fit_pattern(values[rows[folds[rows] != fold]], readings, scales)
        held_out[folds == fold] = distances(values[folds == fold], pattern)
    code = "pattern"
    while code in batch.codes:
        code += "_"
    index = Index(
        code=code,
        name="distance from the nearest healthy state",
        ideal_high=0,
        fail_high=1,
        pattern=fit_pattern(values[rows], readings, scales),
    )
    series = timeline.series(held_out)
    return [_evidence(_aged(index, series), series, timeline)]


def _sample(count: int) -> np.ndarray:
    """Drawn at random, since a stride could fall in step with the fleet or the timetable."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, MAX_SAMPLE), replace=False))


def _thinned(sides: Floats) -> Floats:
    """At most MAX_SAMPLE windows. A rarely sampled index keeps all its values, spread evenly."""
    present = np.flatnonzero(~np.isnan(sides[0]))
    if sides.shape[1] <= MAX_SAMPLE or len(present) >= MAX_SAMPLE:
        return sides[:, _sample(sides.shape[1])]
    thinned = np.full((2, MAX_SAMPLE), np.nan)
    thinned[:, np.arange(len(present)) * MAX_SAMPLE // len(present)] = sides[:, present]
    return thinned


def _is_counter(series: Series) -> bool:
    changes = series.changes(series.values)
    return bool((changes > 0).sum() >= MIN_WINDOWS - 1 and (changes >= 0).all())


def _two_sided(code: str) -> Index:
    if len(code) > 200:
        raise RailwatchError(f"a column's name has over 200 characters: {code[:40]}...")
    return Index(code=code, fail_low=-1, ideal_low=0, ideal_high=0, fail_high=1)


def _aged(index: Index, series: Series) -> Index:
    """Lets a slow index outlast a few of its usual intervals."""
    gaps_s = series.changes(series.times_ns) / NS_PER_S
    age_s = round(min(3 * float(np.quantile(gaps_s, 0.9)), 3650 * DAY_S)) if len(gaps_s) else 0
    return index.model_copy(update={"max_age_s": float(max(age_s, DEFAULT_AGE_S))})


def _with_limits(index: Index, ideal: Floats, ramps: Floats) -> Index:
    """The alarm is halfway down a ramp: below r = 0.5, one index makes the level `ordinary`."""
    digits = 2 - math.floor(math.log10(ramps.min()))
    low, high = sorted(round(float(limit), digits) + 0.0 for limit in ideal * (-1, 1))
    below, above = ramps.tolist()
    limits: dict[str, float] = {}
    if index.fail_low is not None:
        limits |= {"fail_low": round(low - below, digits), "ideal_low": low}
    if index.fail_high is not None:
        limits |= {"ideal_high": high, "fail_high": round(high + above, digits)}
    try:
        return Index.model_validate(index.model_dump() | limits)
    except ValueError:
        raise RailwatchError(f"{index.code}: its values are too large to be given limits") from None
