"""The built-in diagnosis as one would write it for another stream engine.

Batched PyWavelets and vectorised NumPy, with the same model file, for three phases of 220 V and
50 Hz at 4,096 Hz. Every step that all windows need runs on a batch; only windows that a screen
picks out go through `diagnosis_events`, one at a time. The scaler, PCA and network are applied
as matrix products, which is what scikit-learn does, less its checks of the input.
"""

import json
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pywt

from benchmarks.peers import diagnosis_events as events
from benchmarks.peers.diagnosis_events import DEAD, HALF, NOMINAL_HZ, SAG, SWELL

MODEL = Path(__file__).parents[2] / "railwatch" / "connectors" / "builtin.model"
NOMINAL_V = 220.0
BATCH = 64  # windows: the quickest of 8 to 128

_FREQUENCY_ORDER = [0, 1, 3, 2, 6, 7, 5, 4]
_ORDERS = np.arange(41)
_DFT = np.exp(-2j * np.pi * np.outer(np.arange(256), _ORDERS) / 256) / np.sinc(_ORDERS / 256)
_DFT = np.ascontiguousarray(_DFT, np.complex64).view(np.float32)
_SYNTHESIS = np.exp(-2j * np.pi * np.outer(np.arange(256), _ORDERS[2:]) / 256)
_SYNTHESIS = np.ascontiguousarray(_SYNTHESIS, np.complex64).view(np.float32).T
_SEQUENCES = np.exp(2j * np.pi / 3 * np.outer([1, 2, 0], range(3))).astype(np.complex64)
_PROBE = np.arange(656)[:, None]
_PROBE = np.diff(np.clip(np.arange(17) * HALF - _PROBE, 0, 1)) * np.exp(-1j * np.pi * _PROBE / HALF)
_PROBE = np.ascontiguousarray(_PROBE[:, 1:] + _PROBE[:, :-1], np.complex64).view(np.float32)
_ADD_FROM = np.array([1, 1, 1, 0.9, 1, 0.9, 0.9, 1, 1])
_DROP_BELOW = np.array([1] + [1.2] * 8)
_FLOORS = np.repeat([1e-6, 1e-6, 1.0], 8)

with zipfile.ZipFile(MODEL) as _archive:
    _header = json.loads(_archive.read("model.json"))
    _net = {
        name: np.frombuffer(_archive.read(f"{name}.f64"), "<f8").reshape(shape)
        for name, shape in _header["shapes"].items()
    }
_HIDDEN = _net["components"] @ _net["weights"] / _net["deviation"][:, None] / _net["scales"]
_SHIFTS = _net["mean"] @ _HIDDEN + _net["shifts"] / _net["scales"]
FAULTS = _header["metadata"]["classes"]
_FAULT_SETS = [tuple(f for bit, f in enumerate(FAULTS) if code >> bit & 1) for code in range(512)]


def diagnose(windows):
    """(windows, 3, samples) of float32 volts -> a tuple for each window.

    (label, faults, confidence, rms_v, rms_min_pu, rms_max_pu, frequency_hz, thd_pct,
    unbalance_pct, band_energies)
    """
    count, _, samples = windows.shape
    sizes, readings, bands = np.zeros((count, 9)), np.zeros((count, 8)), np.empty((count, 24))
    for first in range(0, count, BATCH):
        part = slice(first, first + BATCH)
        x = windows[part] * np.float32(1 / (NOMINAL_V * 2**0.5))
        bands[part] = _bands(x)
        for rows, cut in _lock(x):
            sizes[first + rows], readings[first + rows] = _measure(*cut)

    rows = np.empty((count, 36))
    rows[:, :9] = np.tanh(2 * np.maximum(sizes, 0) - 2)
    rows[:, 9:33] = np.log(np.minimum(bands, 30) + _FLOORS)
    rows[:, 33] = np.minimum(readings[:, 6], 0.03)
    rows[:, 34:] = np.log([2 * HALF, samples / 2 / HALF])
    u = rows @ _HIDDEN - _SHIFTS
    logits = (np.cos(_net["omega"] * u) * np.exp(-u * u / 2)) @ _net["output_weights"]
    outputs = 0.5 + 0.5 * np.tanh((logits + _net["output_biases"]) / 2)
    past = sizes >= 1
    firm = past & ((sizes >= _DROP_BELOW) | (outputs > 0.1))
    present = np.where(firm.any(1, keepdims=True), firm, past)
    present |= (sizes >= _ADD_FROM) & (outputs > 0.9)
    margins = 2 * (sizes - 1)
    support = np.where(present, np.maximum(outputs, margins), np.maximum(1 - outputs, -margins))
    confidences = np.minimum(support.min(1), 1)

    verdicts = []
    codes = (present @ (1 << np.arange(9))).tolist()
    for code, confidence, (*values, _, state), shares in zip(
        codes, confidences.tolist(), readings.tolist(), bands[:, :8].tolist(), strict=True
    ):
        faults = _FAULT_SETS[code if state < 2 else 0]
        label = faults[0] if faults else ("normal", "unknown", "unknown", "off")[int(state)]
        verdicts.append((label, faults, confidence if state < 2 else 1.0, *values, tuple(shares)))
    return verdicts


def _bands(x):
    nodes = [x]
    for _ in range(3):
        nodes = [half for node in nodes for half in pywt.dwt(node, "db4", "periodization")]
    found = np.empty((len(x), 3, 8))
    for band, node in enumerate(_FREQUENCY_ORDER):
        inner = np.abs(nodes[node][..., 4:-4])
        squares = np.vecdot(inner, inner) / inner.shape[2]
        found[:, 0, band] = np.vecdot(nodes[node], nodes[node]).sum(1)
        found[:, 1, band] = squares.sum(1) / 12
        found[:, 2, band] = (inner.max(2) / np.sqrt(squares + 1e-6)).max(1)
    found[:, 0] /= found[:, 0].sum(1, keepdims=True) + 1e-300
    return found.reshape(len(x), 24)


def _lock(x):
    """Groups of windows with as many half cycles each, cut at their own frequency."""
    samples = x.shape[2]
    probe = (x[..., : len(_PROBE)] @ _PROBE).view(np.complex64)
    gains = (probe[..., 1:] * probe[..., :-1].conj()).sum((1, 2))
    steps = (1 + np.angle(gains).clip(-1.5, 1.5) / np.pi) / (2 * HALF)  # turns a sample
    pending = dict(enumerate(steps.tolist()))
    for attempt in range(4):
        groups = defaultdict(list)
        for row, plan in pending.items():
            steady = isinstance(plan, float)
            groups[steady, int(2 * plan * samples) if steady else len(plan) - 1].append(row)
        plans, pending = pending, {}
        for (steady, halves), members in groups.items():
            rows, centres = np.array(members), np.arange(0.5, samples, dtype=np.float32)
            plan = np.array([plans[row] for row in members])
            if steady:
                edges = np.outer(0.5 / plan, np.arange(halves + 1))
                turns = np.outer(plan.astype(np.float32), centres)
            else:
                edges = plan
                knots = np.column_stack([edges, 3 * edges[:, -1] - 2 * edges[:, -2]])
                values = np.r_[: halves + 1, halves + 2] / 2
                turns = np.array([np.interp(centres, k, values) for k in knots], np.float32)
            cut = _cut(x if len(rows) == len(x) else x[rows], edges, turns)
            track = cut[-1]
            error = np.abs(track * np.diff(edges)[:, 1:-1] / HALF - 1).max(1)
            again = error > (0.0005, 0.006, 0.006, np.inf)[attempt]
            for i in np.flatnonzero(again):
                pending[rows[i]] = events.follow(edges[i], track[i], samples)
            if not again.any():
                yield rows, cut
            elif not again.all():
                yield rows[~again], [array[~again] for array in cut]


def _cut(x, edges, turns):
    count, _, samples = x.shape
    angles = turns * np.float32(2 * np.pi)
    cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
    whole = np.minimum(edges.astype(np.intp), samples - 1)
    starts = (whole[:, None] + samples * np.arange(3 * count).reshape(-1, 3, 1)).ravel()
    shares, lengths = (edges - whole).astype(np.float32)[:, None], np.diff(edges)[:, None]
    product = np.empty_like(x)

    def means(factor):
        flat = np.multiply(x, factor, out=product).ravel()
        sums = np.add.reduceat(flat, starts).reshape(count, 3, -1)[..., :-1]
        return (sums + np.diff(shares * flat[starts].reshape(count, 3, -1))) / lengths

    squares, halves = np.maximum(2 * means(x), 0), means(cos) - 1j * means(sin)
    phasors = (halves[..., 1:] + halves[..., :-1]).astype(np.complex64)
    levels = np.abs(phasors)
    spans = (edges[:, 3:] + edges[:, 2:-1] - edges[:, 1:-2] - edges[:, :-3]) / 4
    slips = np.angle((phasors[..., 1:] * phasors[..., :-1].conj()).sum(1)) / np.pi
    rates = ((1 + slips) * HALF / spans).clip(0.5, 1.5)
    weights = np.arange(1.5, rates.shape[1] + 1) * np.arange(rates.shape[1] + 0.5, 1, -1)
    mean = rates @ (weights / weights.sum())
    track = np.repeat(mean[:, None], rates.shape[1], 1)
    off = squares.max((1, 2)) < DEAD**2
    track[off] = HALF / spans[off]
    for i in np.flatnonzero((np.abs(rates - track).max(1) > 0.006) & ~off):
        track[i] = events.track(rates[i], slips[i], levels[i])
    return x, edges, turns, cos, sin, squares, phasors, levels, rates, track


def _measure(x, edges, turns, cos, sin, squares, phasors, levels, rates, track):
    count = len(x)
    sizes, readings = np.zeros((count, 9)), np.zeros((count, 8))
    thd, noise, excess, odd = _shape(x, edges, turns, cos, sin, phasors, sizes)
    for i, c in zip(*np.nonzero(excess.any(2)), strict=True):
        events.bridge(squares[i, c], excess[i, c])
    cycles = (squares[..., 1:] + squares[..., :-1]) / 2
    rms = np.sqrt(cycles)
    lows, highs = rms.min(1), rms.max(1)
    low, high = lows.min(1), highs.max(1)
    sizes[:, 0] = DEAD / np.maximum(highs.min(1), DEAD / 10)
    sizes[:, 1], sizes[:, 2] = (1 - low) / (1 - SAG), (high - 1) / (SWELL - 1)
    worst = track[np.arange(count), np.abs(track - 1).argmax(1)]
    sizes[:, 4] = np.abs(worst - 1) / 0.02

    one, other, zero = (_SEQUENCES @ phasors).transpose(1, 0, 2)
    forward = (np.abs(one[:, ::8]).sum(1) >= np.abs(other[:, ::8]).sum(1))[:, None]
    positive = np.where(forward, one, other) + 1e-9
    ratios = np.where(forward, other, one) / positive
    unbalance = np.abs(ratios.mean(1))
    sizes[:, 8] = unbalance / 0.02

    live = high >= DEAD
    deviation = rms.std(2) / (rms.mean(2) + 1e-9)
    sizes[:, 3] = np.minimum(deviation.max(1), 0.009) / 0.02
    steady = np.abs(worst - track.mean(1)) < 0.008
    for i in np.flatnonzero((deviation.max(1) > 0.009) & live):
        sizes[i, 3] = events.fluctuation(rms[i], edges[i], phasors[i], steady[i]) / 0.02
    for i in np.flatnonzero(((low < SAG) | (high > SWELL)) & live):
        unbalance[i] = events.levels(rms[i], ratios[i], zero[i] / positive[i], sizes[i])

    shapeless = ((levels**2 < 0.4 * cycles) & (cycles > DEAD**2)).sum(2).max(1)
    broken = (shapeless > 0.85 * rms.shape[2]) | (odd > 1)
    odd = (odd > 0) | (shapeless > 3) | (np.abs(rates - track).max(1) > 0.05)
    readings[:, 0] = NOMINAL_V * np.sqrt(cycles[..., ::2].mean(2)).mean(1)
    readings[:, 1], readings[:, 2] = low, high
    readings[:, 3] = NOMINAL_HZ * np.where(sizes[:, 4] >= 1, worst, track.mean(1))
    readings[:, 4], readings[:, 5], readings[:, 6] = 100 * thd, 100 * unbalance, noise
    readings[:, 7] = np.where(live, np.where(broken, 2, odd), 3)
    return sizes, readings


def _shape(x, edges, turns, cos, sin, phasors, sizes):
    """Harmonics by folding each channel's cycles, and transients in what they leave."""
    count, _, samples = x.shape
    bounds = np.minimum((edges[:, ::2] + 0.5).astype(np.intp), samples - 1)
    lengths = np.diff(bounds, append=samples)[:, None]
    repeats = np.broadcast_to(lengths, (count, 3, lengths.shape[2])).ravel()
    own = phasors[..., np.minimum(np.arange(0, edges.shape[1], 2), phasors.shape[2] - 1)]

    def spread(values):
        return np.repeat(values.astype(np.float32).ravel(), repeats).reshape(x.shape)

    rest, scratch = spread(own.imag), spread(own.real)
    rest *= sin
    scratch *= cos
    rest -= scratch
    rest += x
    starts = np.cumsum(repeats) - repeats
    energies = np.add.reduceat(np.square(rest, out=scratch).ravel(), starts).reshape(own.shape)
    peaks = scratch.max(2)
    gains = np.abs(own)
    floor = np.maximum(DEAD, 0.3 * gains.max(2, keepdims=True))
    shares = np.where(gains > floor, 2 * energies / lengths / np.maximum(gains, floor) ** 2, np.inf)
    shares[..., -1] = np.inf
    typical = 2 * np.partition(shares, 6)[..., 6:7] + 0.02**2
    kept = (shares <= typical) & (shares < np.inf)

    scratch = spread(np.angle(own) * (128 / np.pi) + 256.5)
    scratch += turns[:, None] * np.float32(256)
    bins = scratch.astype(np.intp)
    bins &= 255
    bins += 256 * np.arange(3 * count).reshape(-1, 3, 1)
    weighted = rest * spread(kept)
    fold = np.bincount(bins.ravel(), weighted.ravel(), 768 * count).reshape(count, 3, 256)
    used = (kept * lengths).sum(2) + 1e-9
    level = (kept * lengths * gains).sum(2) / used + 1e-9
    orders = (fold.astype(np.float32) @ _DFT).view(np.complex64) * (2 / (used * level))[..., None]
    offset, orders = orders[..., 0].real * level / 2, orders[..., 2:].astype(np.complex64)
    total = np.vecdot(orders, orders).real
    variance = np.maximum((kept * energies).sum(2) / used - offset**2 - level**2 * total / 2, 0)
    thd = np.sqrt(np.maximum(total - 156 * variance / (used * level**2), 0))
    noise = np.sqrt(variance)
    sizes[:, 7] = (thd * np.minimum(level / (0.9 * SAG), 1)).max(1) / 0.08
    odd = ((noise > 0.085) | (np.abs(offset) > 0.1)).any(1).astype(int)
    for i, c in zip(*np.nonzero(thd > 0.07), strict=True):
        odd[i] += 2 * events.is_clipped(orders[i, c], thd[i, c])

    excess = np.zeros((count, 3, edges.shape[1] - 1))
    floors = np.maximum(0.12, 4 * noise)
    for i, c in zip(*np.nonzero((peaks > floors**2) & (level > DEAD)), strict=True):
        shape = orders[i, c].view(np.float32) @ _SYNTHESIS
        periodic = shape.take(bins[i, c], mode="wrap") * np.repeat(gains[i, c], lengths[i, 0])
        periodic += np.float32(offset[i, c])
        left = np.abs(rest[i, c] - periodic)
        if left.max() > floors[i, c]:
            crest = np.abs(shape).max() * level[i, c]
            slope = 1.5 * level[i, c] * np.linalg.norm(orders[i, c] * _ORDERS[2:])
            channel = x[i, c] - periodic, left, cos[i, 0], sin[i, 0], edges[i], phasors[i, c]
            found = events.transients(
                *channel, floors[i, c], noise[i, c], crest, slope, excess[i, c]
            )
            sizes[i, 5:7] = np.maximum(sizes[i, 5:7], found[:2] / 0.2)
            odd[i] |= found[2] > 0.25
    return thd.max(1), noise.max(1), excess, odd
