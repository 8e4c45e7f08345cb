"""The `db4` wavelet packet: PyWavelets' periodized one, in frequency order, in float32.

Periodization keeps the transform orthogonal, so a band's coefficients hold the energy of its
reconstructed signal.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from railwatch.processors.compiled import kernel, step

Floats = NDArray[np.float32]

# Daubechies' low-pass decomposition filter with four vanishing moments.
DB4 = np.array(
    [
        -0.010597401785069032,
        0.0328830116668852,
        0.030841381835560764,
        -0.18703481171909309,
        -0.027983769416859854,
        0.6308807679298589,
        0.7148465705529157,
        0.2303778133088965,
    ],
    np.float32,
)
_H0, _H1, _H2, _H3, _H4, _H5, _H6, _H7 = DB4


def band_coefficients(signals: ArrayLike, level: int = 3) -> Floats:
    """(..., samples) -> (..., 2**level bands from low to high, ceil(samples / 2**level))."""
    array = np.ascontiguousarray(signals, np.float32)
    bands = _coefficients(array.reshape(-1, array.shape[-1]), level)
    return bands.reshape(*array.shape[:-1], *bands.shape[1:])


def band_energies(signals: ArrayLike, level: int = 3) -> NDArray[np.float64]:
    """(..., samples) -> (..., 2**level): each band's share of the energy. Silence gives zeros.

    >>> int(band_energies(np.sin(2 * np.pi * 640 * np.arange(4096) / 4096)).argmax())
    2
    """
    array = np.ascontiguousarray(signals, np.float32)
    shares = _shares(array.reshape(-1, array.shape[-1]), level)
    return shares.reshape(*array.shape[:-1], 1 << level)


@step
def packet_scratch(samples: int, level: int) -> Floats:
    """Working memory for `decompose`."""
    return np.empty((3, samples + (1 << level) + 16), np.float32)


@step
def decompose(signal: Floats, level: int, scratch: Floats) -> Floats:
    """The bands of one signal, shaped (2**level, coefficients), as a view of `scratch`."""
    width = _descend(signal, level, scratch)
    return scratch[(level - 1) % 2, : width << level].reshape(1 << level, width)


@step
def _descend(signal: Floats, level: int, scratch: Floats) -> int:
    """Writes the levels to the first two rows of `scratch` in turn. Returns the bands' width."""
    width = len(signal)
    parents = signal
    even, odd = scratch[2, : width // 2 + 8], scratch[2, width // 2 + 8 :]
    for depth in range(level):
        half = (width + 1) // 2
        children = scratch[depth % 2]
        for band in range(1 << depth):
            _deal(parents[band * width : (band + 1) * width], even, odd)
            # Decimating a high band mirrors its spectrum, so its children swap places.
            low = (2 * band + band % 2) * half
            high = (2 * band + 1 - band % 2) * half
            _filter(even, odd, children[low : low + half], children[high : high + half])
        parents, width = children, half
    return width


@step
def _energy(values: Floats) -> float:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i] * values[i]
    return np.float64(total)


@step
def _deal(signal: Floats, even: Floats, odd: Floats) -> None:
    """Split into even and odd samples, wrapped at both ends, so that the filter has unit stride."""
    count = len(signal)
    half = (count + 1) // 2
    for i in range(count // 2):
        even[i + 1] = signal[2 * i]
        odd[i + 2] = signal[2 * i + 1]
    if count % 2:
        even[half] = odd[half + 1] = signal[count - 1]
    even[0] = even[half]
    even[half + 1] = even[1]
    even[half + 2] = even[2]
    odd[1] = odd[half + 1]
    odd[0] = odd[half]
    odd[half + 2] = odd[2]


@step
def _filter(even: Floats, odd: Floats, low: Floats, high: Floats) -> None:
    for i in range(len(low)):
        x0, x2, x4, x6 = even[i + 3], even[i + 2], even[i + 1], even[i]
        x1, x3, x5, x7 = odd[i + 3], odd[i + 2], odd[i + 1], odd[i]
        low[i] = (
            _H0 * x0 + _H1 * x1 + _H2 * x2 + _H3 * x3 + _H4 * x4 + _H5 * x5 + _H6 * x6 + _H7 * x7
        )
        high[i] = (
            _H6 * x1 - _H7 * x0 - _H5 * x2 + _H4 * x3 - _H3 * x4 + _H2 * x5 - _H1 * x6 + _H0 * x7
        )


@kernel
def _coefficients(signals: Floats, level: int) -> Floats:
    count, samples = signals.shape
    bands = np.empty((count, 1 << level, -(-samples >> level)), np.float32)
    scratch = packet_scratch(samples, level)
    for row in range(count):
        found, kept = decompose(signals[row], level, scratch).ravel(), bands[row].ravel()
        for i in range(len(kept)):
            kept[i] = found[i]
    return bands


@kernel
def _shares(signals: Floats, level: int) -> NDArray[np.float64]:
    shares = np.empty((len(signals), 1 << level))
    scratch = packet_scratch(signals.shape[1], level)
    rescaled = np.empty(signals.shape[1], np.float32)
    for row in range(len(signals)):
        signal = signals[row]
        total = _energies(decompose(signal, level, scratch), shares[row])
        if not 1e-20 < total < 1e36:  # the squares left the range of float32
            peak = 1e-300
            for value in signal:
                peak = max(peak, abs(value))
            for i in range(len(signal)):
                rescaled[i] = signal[i] / peak
            total = _energies(decompose(rescaled, level, scratch), shares[row])
        for band in range(1 << level):
            shares[row, band] /= max(total, 1e-300)
    return shares


@step
def _energies(bands: Floats, energies: NDArray[np.float64]) -> float:
    total = 0.0
    for band in range(len(bands)):
        energies[band] = _energy(bands[band])
        total += energies[band]
    return total
