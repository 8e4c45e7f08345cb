"""The peers' closer look at one window, for those that the batched screens pick out."""

from functools import cache

import numpy as np
from scipy.ndimage import median_filter

RATE_HZ, NOMINAL_HZ = 4096.0, 50.0
HALF, PER_MS = RATE_HZ / NOMINAL_HZ / 2, RATE_HZ / 1000
DEAD, SAG, SWELL = 0.1, 0.9, 1.1

_CUT = np.linspace(0.02, 0.82, 41)[:, None]
_CUT = np.fft.rfft(np.clip(np.cos(np.arange(1024) * np.pi / 512), -_CUT, _CUT)).real
_CLIPPED_ORDERS = _CUT[:, 2:10] / _CUT[:, 1:2]


def _widen(flags):
    wide = flags.copy()
    wide[..., 1:] |= flags[..., :-1]
    wide[..., :-1] |= flags[..., 1:]
    return wide


def _middle(values):
    return np.partition(values, len(values) // 2)[len(values) // 2] if len(values) else 0.0


def track(rates, slips, levels):
    """The frequency from cycle to cycle, without steps and phase jumps."""
    strengths = np.minimum(levels[:, 1:], levels[:, :-1]).max(0) + 1e-9
    changes = np.abs(np.diff(levels)).max(0) / strengths - np.minimum(4 * slips**2, 0.15)
    live = strengths > 0.18 * strengths.max()
    usable = live & ~_widen(changes > max(0.025, 2.5 * _middle(changes[live])))
    kept = rates[usable if usable.sum() > 8 else live]
    if np.abs(kept - kept.mean()).max() < 0.006 or usable.sum() <= 8:
        return _middle(kept)
    smooth = median_filter(kept, 9)
    return smooth[np.clip(np.cumsum(usable) - usable, 4, len(kept) - 5)]


def follow(edges, track, samples):
    """Turns a sample where the frequency holds, else the edges of the half cycles."""
    if track.min() == track.max():
        return float(track[0] / HALF / 2)
    knots = np.r_[0, (edges[2:-2] + edges[3:-1]) / 2 - HALF / 2, samples]
    halves = np.r_[0, np.cumsum(np.diff(knots) * track / HALF)]
    return np.interp(np.arange(int(halves[-1]) + 1), halves, knots)


def is_clipped(orders, thd):
    return (np.abs(orders[:8] - _CLIPPED_ORDERS) ** 2).sum(1).min() < (0.12 * thd) ** 2


def bridge(squares, excess):
    """Takes what transients added out of the half cycles' mean squares."""
    hit, clean = np.flatnonzero(excess), np.flatnonzero(excess == 0)
    if len(clean):
        own, usual = np.sqrt(squares[hit]), np.sqrt(np.interp(hit, clean, squares[clean]))
        squares[hit] = np.clip(usual, own - 1.3 * excess[hit], own + 1.3 * excess[hit]) ** 2


def levels(rms, ratios, zeros, sizes):
    """Takes side effects out of the sizes of sag, swell and unbalance. Returns the unbalance."""
    lows, highs = rms.min(0), rms.max(0)
    if (dead := highs < DEAD).any():
        ahead = np.abs(lows[3:] - lows[:-3]) < 0.02
        plateau = np.r_[ahead, [False] * 3] & (lows > 0.25) & (lows < SAG - 0.03)
        runs = np.cumsum(lows >= SAG)
        outage = _widen(dead) | (np.isin(runs, runs[dead]) & (lows < SAG) & ~plateau)
        sizes[1] = (1 - lows[~outage].min(initial=1)) / (1 - SAG)
    clear = ~_widen((lows < SAG) | (highs > SWELL))
    apart = clear.sum() >= 3
    chosen = clear if apart else highs >= 0.5 * highs.max()
    negative = abs(complex(_middle(ratios[chosen].real), _middle(ratios[chosen].imag)))
    steady = apart or (np.abs(zeros[chosen]).mean() < 0.5 * negative and negative < 0.15)
    sizes[8] = steady * negative / 0.02
    if sizes[3] >= 1 or sizes[8] >= 1:
        usual, swing = np.median(rms, 1), 0.03 + 0.02 * sizes[3]
        if sizes[1] < 1.45 and lows.min() > usual.min() - swing:
            sizes[1] = min(sizes[1], (1 - usual.mean()) / (1 - SAG))
        if sizes[2] < 1.45 and highs.max() < usual.max() + swing:
            sizes[2] = min(sizes[2], (usual.mean() - 1) / (SWELL - 1))
    return negative


@cache
def _waves(count):
    """Trial frequencies in periods a window, and their waves."""
    periods = np.arange(1.8, 26.6, 0.25)
    return periods, np.exp(2j * np.pi * np.outer(np.arange(count) / count, periods))


def fluctuation(rms, edges, phasors, steady):
    """The depth of the deepest phase's modulation at 2-25 Hz."""
    top = rms.max(1, keepdims=True) + 1e-9
    logs, live = np.log(np.maximum(rms / top, 0.25)), rms > 0.25 * top
    changes = np.zeros_like(logs)
    changes[:, 1:-1] = np.abs(logs[:, 2:] - logs[:, :-2])
    usual = np.sort(np.where(live, changes, np.inf))[range(3), live.sum(1) // 2]
    level = live & ~_widen(changes > np.maximum(0.018, 2.5 * usual[:, None]))
    runs = np.cumsum(~level, axis=1) + 200 * np.arange(3)[:, None]
    means = np.bincount(runs[level], logs[level], 600) / np.bincount(runs[level], None, 600).clip(1)
    centred = (logs - means[runs]) * level
    deviations = np.sqrt(np.vecdot(centred, centred) / level.sum(1).clip(1))
    depth = min(deviations.max(), 0.009)
    for c in np.flatnonzero((deviations > 0.009) & (top[:, 0] > 2 * DEAD)):
        found, wave = _modulation(centred[c, level[c]], runs[c, level[c]], level[c])
        if steady and 0.009 < found < 0.04:
            gained = np.angle(phasors[c, 1:] * phasors[c, :-1].conj())
            gained = (np.pi + gained) * HALF / np.diff(edges)[1:-1]
            used, hop = level[c, 1:] & level[c, :-1], np.angle(wave[1]) / 2
            swing = abs(np.mean((gained[used] - gained[used].mean()) * wave[1:][used]))
            if 0.45 * found < swing / (np.sin(hop) * np.sinc(2 * hop / np.pi)) < 2.5 * found:
                found = max(found - 0.02, 0.009)  # a beat with aliased switching ripple
        depth = max(depth, found)
        if depth > 0.026:
            break
    return depth


def _modulation(y, runs, used):
    periods, all_waves = _waves(len(used))
    starts = np.flatnonzero(np.diff(runs, prepend=-1))
    if len(y) - len(starts) < 12:
        return 0.0, None
    waves, lengths = all_waves[used], np.diff(starts, append=len(y))
    waves = waves - np.repeat(np.add.reduceat(waves, starts) / lengths[:, None], lengths, 0)
    fits, norms = np.abs(y @ waves), np.vecdot(waves, waves, axis=0).real / 2
    explained = fits**2 / norms
    margin = 1.0 if len(y) < len(used) else 1.4
    explained *= explained / (y @ y) >= np.minimum(0.88, margin / (periods * len(y) / len(used)))
    best = explained.argmax()
    depth = fits[best] / norms[best] / np.sinc(2 * periods[best] / len(used))
    return depth if explained[best] else 0.009, all_waves[:, best]


def transients(pure, left, cos, sin, edges, phasors, floor, noise, crest, slope, excess):
    """The largest pulse, ring and wider glitch on one channel."""
    samples, found = len(pure), np.zeros(3)
    quarters = np.interp(np.arange(0, len(edges), 0.5), range(len(edges)), edges).astype(int)
    quarters[-1] = samples
    ringing, edge_at, previous = False, -1e9, -2
    for cell in np.unique(np.searchsorted(quarters, np.flatnonzero(left > floor), "right") - 1):
        ringing, previous = ringing and cell == previous + 1, cell
        first, last, k = quarters[cell], quarters[cell + 1], min(cell // 2, len(excess) - 1)
        start, stop = max(first - 13, 0), min(last + 13, samples)
        before = complex(phasors[max(k - k % 2 - 2, 0)])
        after = complex(phasors[min(k - k % 2 + 2, len(phasors) - 1)])
        if (start == 0 and abs(before) < 0.35) or (stop == samples and abs(after) < 0.35):
            continue
        e, change, step_at = _detrend(pure, cos, sin, start, stop)
        if min(change, abs(after - before)) > 0.25 and 0 < step_at < stop - start:
            edge_at = start + step_at
        heights = np.abs(e)
        top = first - start + heights[first - start : last - start].argmax()
        summit = heights[top] >= max(floor, 0.9 * heights[max(top - 10, 0) : top + 11].max())
        if summit and not -2 < (start + top - edge_at) / PER_MS < 9:
            kind, size = _name(e / e[top], top, noise / heights[top], start + len(e) == samples)
            turned = max(abs(np.angle(after * before.conjugate())) - 0.05, 0)
            leftover = 0.9 * (slope * turned + crest * abs(abs(after) - abs(before)))
            size = size * heights[top] - min(leftover, 1.7 * crest)
            size -= max(0.2 * (change - 0.25 * heights[top] - 0.1), 0)
            if not (ringing and kind == 0):
                found[kind] = max(found[kind], size)
            if kind < 2 and size > 0.8 * floor:
                ringing |= kind == 1
                for near in {k, *np.searchsorted(edges[1:-1], start + top + np.array([-8, 8]))}:
                    excess[near] = max(excess[near], np.sqrt(2 * (e @ e) / HALF))
        if ringing:
            excess[k] = max(excess[k], 2 * np.linalg.norm(left[first:last]) / HALF**0.5)
    return found


def _phasor(pure, cos, sin, first, last):
    v, c, s = pure[first:last], cos[first:last], sin[first:last]
    vc, vs, cs, cc = float(v @ c), float(v @ s), float(c @ s), float(c @ c)
    ss = last - first - cc
    return complex(vc * ss - vs * cs, vc * cs - vs * cc) / max(cc * ss - cs * cs, 1e-6)


def _detrend(pure, cos, sin, start, stop):
    first, last = max(start - 41, 0), min(stop + 41, len(pure))
    before, after = _phasor(pure, cos, sin, first, start), _phasor(pure, cos, sin, stop, last)
    if start - first < 14:
        before = after / abs(after) if 0.12 < abs(abs(after) - 1) < 0.9 else after
    elif last - stop < 14:
        after = before / abs(before) if 0.12 < abs(abs(before) - 1) < 0.9 else before
    part, core, change = slice(start, stop + 16), stop - start, after - before
    e = pure[part] - before.real * cos[part] + before.imag * sin[part]
    gap, places = change.real * cos[part] - change.imag * sin[part], np.arange(len(e))
    if abs(change) < 0.08:
        return e - gap * (places + HALF / 2) / (core + HALF), abs(change), core
    g, own = gap[:core], e[:core]
    errors = np.r_[np.cumsum((g * (g - 2 * own))[::-1])[::-1], 0]
    step_at, times = errors.argmin(), places / core - 0.5
    gt = g * times[:core]
    gg, ggt, ge = g @ g, g @ gt, g @ own
    slope = max((gg * (gt @ own) - ggt * ge) / max(gg * (gt @ gt) - ggt**2, 1e-18), 0)
    ramp = gap * np.clip((ge - slope * ggt) / gg + slope * times, 0, 1)
    if ramp[:core] @ (ramp[:core] - 2 * own) < errors[step_at]:
        return e - ramp, abs(change), step_at
    between = np.clip(e, np.minimum(gap, 0), np.maximum(gap, 0))
    near = np.abs(places - step_at) < 4 * PER_MS
    return e - np.where(near, between, gap * (places >= step_at)), abs(change), step_at


def _name(e, top, noise, at_end):
    """Kind and size, where `e` and `noise` are scaled to 1 at `top`."""
    outside = np.flatnonzero(e <= 0.4)
    first = outside[outside < top].max(initial=-1) + 1
    last = outside[outside > top].min(initial=len(e)) - 1
    if last - first > 2.4 * PER_MS:
        return 2, 1.0

    def unrest(start, stop):
        part = e[max(start, 0) : max(stop, 0)]
        return max(part @ part / max(len(part), 1) - 2 * noise**2, 0) ** 0.5

    low = max(top - 10, 0)
    near = e[low : top + 25]
    onset = low + (np.abs(near) > 0.4).argmax()
    strong = near[onset - low :][np.abs(near[onset - low :]) > 0.17] > 0
    opposite = (np.minimum(near, 0) ** 2).sum() - len(near) * noise**2 / 2
    if opposite > 0.15 * (e[first : last + 1] ** 2).sum():
        if 1 + (strong[1:] != strong[:-1]).sum() >= (2 if at_end and len(e) - top < 17 else 3):
            early, late = (unrest(at, at + 12) ** 2 + noise**2 for at in (onset, onset + 12))
            decay = min(max(late / early, 0.13), 0.99)
            amplitude = np.sqrt(2 * early * np.log(decay) / (decay - 1))
            return 1, max(amplitude, 1 - 2 * noise) - 1.5 * unrest(onset - 14, onset - 2)
        if opposite > 0.5 * PER_MS:
            return 2, 1.0
    early, late = unrest(first - 14, first - 2), unrest(last + 5, last + 17)
    return 0, (1 - 2 * (early + late + min(early, late)) / 3) * (noise < 1 / 6)
