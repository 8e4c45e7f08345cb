"""Proposes a profile from a healthy period, and checks it on windows that it was not fitted to."""

import math
from typing import NamedTuple

import numpy as np

from railwatch.processors.health.columns import counting_samples, source_numbers
from railwatch.processors.health.combination import Floats
from railwatch.processors.health.limit_box import fit_box
from railwatch.processors.health.scoring import ORDINARY, UNKNOWN, Scorer
from railwatch.processors.health.weights import profile_weights
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.profile import DAY_S, Component, Index, Profile
from railwatch.schemas.stream import NS_PER_S, ReadingBatch

FALSE_ALARM_SHARE = 0.02  # of held-out healthy windows rated `ordinary` or below, at most
MIN_WINDOWS = 20
MAX_WINDOWS = 20_000  # of more, an even sample is used
FOLDS = 5
# Tried in turn until the held-out windows agree: the share of FALSE_ALARM_SHARE that the fit may
# leave outside, and a factor on every ramp.
CAUTIONS = ((0.9, 1.0), (0.75, 1.0), (0.5, 1.0), (0.25, 1.0), (0.0, 1.0), (0.0, 1.4), (0.0, 2.0))


class Proposal(NamedTuple):
    profile: Profile
    windows: int
    false_alarm_share: float  # among held-out windows
    skipped: dict[str, str]  # why a column got no new limits


class _Series(NamedTuple):
    """One column's samples, in order of source and time."""

    values: Floats
    sources: np.ndarray
    windows: np.ndarray
    times_ns: np.ndarray


def propose_profile(
    batch: ReadingBatch, window_ns: int, name: str, template: Profile | None = None
) -> Proposal:
    """Limits for each column of `batch`, which is in order of vehicle, drive and time.

    With a `template`, its tree, conditions, open sides and weights stay, and only limits change.
    """
    sources = source_numbers(batch)
    new_window = np.r_[True, (np.diff(sources) != 0) | (np.diff(batch.times_ns // window_ns) != 0)]
    windows = np.cumsum(new_window) - 1
    by_time = np.argsort(batch.times_ns[new_window], kind="stable")
    if len(by_time) < MIN_WINDOWS:
        raise RailwatchError(
            f"limits need readings in at least {MIN_WINDOWS} windows of {window_ns / NS_PER_S:g} s, "
            f"and these fill {len(by_time)}"
        )

    indexes = template.indexes if template else [_open_index(code) for code in batch.codes]
    fitted, sides, steps, skipped = [], [], [], {}
    for index in indexes:
        samples = counting_samples(batch, index, sources)
        counts = ~np.isnan(samples)
        values = samples[counts]
        series = _Series(values, sources[counts], windows[counts], batch.times_ns[counts])
        if len(np.unique(series.windows)) < MIN_WINDOWS:
            skipped[index.code] = f"it has readings in fewer than {MIN_WINDOWS} windows"
        elif not template and _is_counter(series):
            skipped[index.code] = "it only ever rises, like a counter"
        else:
            fitted.append(index if template else _with_age(index, series))
            extremes = _window_extremes(series, len(by_time), index.aggregate == "sustained")
            sides += [_thinned(side[by_time]) for side in extremes]
            gaps = np.diff(np.unique(values))
            steps += [gaps.min() if len(gaps) else 0.0] * 2
    if not fitted:
        reasons = "; ".join(f"{code}: {reason}" for code, reason in list(skipped.items())[:5])
        raise RailwatchError(f"no column can be given limits ({reasons})")

    profile = template or Profile(
        format=1, name=name, components=(Component(name="system", indexes=tuple(fitted)),)
    )
    ideal, alarm, share = _calibrated(profile, fitted, np.array(sides), np.array(steps))
    limited = {
        index.code: _with_limits(index, ideal[2 * k : 2 * k + 2], alarm[2 * k : 2 * k + 2])
        for k, index in enumerate(fitted)
    }
    parts = tuple(
        part.model_copy(update={"indexes": tuple(limited.get(i.code, i) for i in part.indexes)})
        for part in profile.components
    )
    note = (
        f"Limits proposed from {len(by_time)} healthy windows. They mark what is unusual, not what "
        "is unsafe: check them against the datasheets."
    )
    profile = profile.model_copy(update={"name": name, "note": note, "components": parts})
    return Proposal(profile, len(by_time), share, skipped)


def _calibrated(
    profile: Profile, fitted: list[Index], sides: Floats, steps: Floats
) -> tuple[Floats, Floats, float]:
    """The tightest box that keeps to FALSE_ALARM_SHARE on each stretch of time left out in turn."""
    is_open = np.array([(index.fail_low is None, index.fail_high is None) for index in fitted])
    # An open side keeps its bulk, which measures the width, but can't raise an alarm.
    bulk = np.nanquantile(sides, 0.9, axis=1, keepdims=True)
    sides = np.where(is_open.reshape(-1, 1), np.minimum(sides, bulk), sides)
    scorer = Scorer(profile_weights(profile))
    position = {index.code: k for k, index in enumerate(profile.indexes)}
    columns = [position[index.code] for index in fitted]
    folds = np.arange(sides.shape[1]) * FOLDS // sides.shape[1]
    for budget, widening in CAUTIONS:
        r = np.ones((sides.shape[1], len(position)))
        for fold in range(FOLDS):
            ideal, alarm = fit_box(sides[:, folds != fold], steps, budget * FALSE_ALARM_SHARE)
            with np.errstate(invalid="ignore"):
                ramps = (sides[:, folds == fold].T - ideal) / (2 * widening * (alarm - ideal))
            worst = np.nan_to_num(ramps * ~is_open.ravel()).reshape(len(ramps), -1, 2).max(axis=2)
            r[np.ix_(folds == fold, columns)] = np.clip(1 - worst, 0, 1)
        levels = scorer.score(r).levels[:, 0]
        share = float(np.mean((levels >= ORDINARY) & (levels != UNKNOWN)))
        if share <= FALSE_ALARM_SHARE:
            break
    ideal, alarm = fit_box(sides, steps, budget * FALSE_ALARM_SHARE)
    return ideal, ideal + widening * (alarm - ideal), share


def _window_extremes(series: _Series, count: int, sustained: bool) -> Floats:
    """Each window's lowest value, negated, and its highest, as an assessment would see them."""
    outward = np.stack([-series.values, series.values])
    ends = np.r_[np.diff(series.windows) != 0, True]
    if sustained:
        samples, whole = outward.copy(), np.zeros(len(ends), bool)
        for lag in (1, 2):
            whole[lag:] = series.sources[lag:] == series.sources[:-lag]
            whole[:lag] = False
            np.minimum(outward[:, lag:], samples[:, :-lag], out=outward[:, lag:], where=whole[lag:])
        outward[:, ~(whole | ends)] = -np.inf
    extremes = np.full((2, count), np.nan)
    firsts = np.flatnonzero(np.r_[True, ends[:-1]])
    extremes[:, series.windows[firsts]] = np.maximum.reduceat(outward, firsts, axis=1)
    return extremes


def _thinned(side: Floats) -> Floats:
    """At most MAX_WINDOWS windows. A rarely sampled index keeps all its values, spread evenly."""
    if len(side) <= MAX_WINDOWS:
        return side
    # Drawn at random, since a stride could fall in step with the fleet or the timetable.
    kept = np.sort(np.random.default_rng(0).choice(len(side), MAX_WINDOWS, replace=False))
    present = np.flatnonzero(~np.isnan(side))
    if len(present) >= MAX_WINDOWS:
        return side[kept]
    thinned = np.full(MAX_WINDOWS, np.nan)
    thinned[np.arange(len(present)) * MAX_WINDOWS // len(present)] = side[present]
    return thinned


def _is_counter(series: _Series) -> bool:
    changes = np.diff(series.values)[np.diff(series.sources) == 0]
    return bool((changes > 0).sum() >= MIN_WINDOWS - 1 and (changes >= 0).all())


def _open_index(code: str) -> Index:
    """An index with both sides, whose limits are still to be set."""
    if len(code) > 200:
        raise RailwatchError(f"a column's name has over 200 characters: {code[:40]}...")
    return Index(code=code, fail_low=-1, ideal_low=0, ideal_high=0, fail_high=1)


def _with_age(index: Index, series: _Series) -> Index:
    """Lets a slow index outlast a few of its usual intervals."""
    gaps_s = np.diff(series.times_ns)[np.diff(series.sources) == 0] / NS_PER_S
    age_s = round(min(3 * float(np.quantile(gaps_s, 0.9)), 3650 * DAY_S)) if len(gaps_s) else 0
    return index.model_copy(update={"max_age_s": float(max(age_s, index.max_age_s))})


def _with_limits(index: Index, ideal: Floats, alarm: Floats) -> Index:
    """The alarm is where r = 0.5, below which one index makes the level `ordinary`."""
    digits = 2 - math.floor(math.log10((alarm - ideal).min()))
    low, high = sorted(round(float(limit), digits) + 0.0 for limit in ideal * (-1, 1))
    below, above = (2 * (alarm - ideal)).tolist()
    limits = {}
    if index.fail_low is not None:
        limits |= {"fail_low": round(low - below, digits), "ideal_low": low}
    if index.fail_high is not None:
        limits |= {"ideal_high": high, "fail_high": round(high + above, digits)}
    try:
        return Index.model_validate(index.model_dump() | limits)
    except ValueError:
        raise RailwatchError(f"{index.code}: its values are too large to be given limits") from None
