"""The same machine as another day, speed, load or instrument would have recorded it.

Each change is usually slight and now and then large. A network then leans on what such changes
leave alone, yet still uses level or fine detail where nothing else tells two classes apart.
Channels are changed alike, since their differences may be the fault.
"""

import numpy as np
from scipy import fft

from railwatch.processors.diagnosis.learned_cycles import Floats, resample


def vary(windows: Floats, strength: float, periodic: bool, rng: np.random.Generator) -> Floats:
    """Changed copies of (windows, channels, samples), all of one, slightly shorter, length."""
    count, channels, _ = windows.shape

    def amounts(usual: float, share: float = 1.0) -> Floats:
        """One for each window: heavy-tailed, and zero for all but `share` of them."""
        drawn = np.clip(rng.laplace(size=count), -4, 4) * (rng.random(count) < share)
        return (usual * strength * drawn).astype("f")[:, None, None]

    varied = _replay(windows, np.exp(amounts(0.008 if periodic else 0.015).ravel()), rng)
    offsets = varied.mean(axis=-1, keepdims=True)
    varied -= offsets
    sizes = np.sqrt((varied * varied).mean(axis=-1, keepdims=True))
    time = np.linspace(-1, 1, varied.shape[-1], dtype="f")
    if periodic:
        # A source or sensor that is not quite linear adds low harmonics.
        bent = np.clip(varied / (sizes * np.float32(2**0.5) + np.float32(1e-30)), -1, 1)
        square = bent * bent
        odd = amounts(0.02, 0.6) * (4 * square - 3)
        odd += amounts(0.015, 0.6) * (square * (16 * square - 20) + 5)
        varied += sizes * (bent * odd + amounts(0.005, 0.5) * (2 * square - 1))
    varied = _colour(varied, amounts(0.12, 0.7), np.abs(amounts(1.0, 0.4)), periodic, rng)
    noise = rng.standard_normal(varied.shape, np.float32)
    noise[..., 1:] += rng.uniform(0, 1, (count, 1, 1)).astype("f") * noise[..., :-1]
    varied += noise * sizes * np.abs(amounts(0.025 if periodic else 0.06, 0.75))
    varied *= 1 + amounts(0.005, 0.5) * time
    varied += offsets + sizes * amounts(0.02) * rng.standard_normal((count, channels, 1), "f")
    return varied * np.exp(amounts(0.05 if periodic else 0.15))


def _replay(windows: Floats, speeds: Floats, rng: np.random.Generator) -> Floats:
    """Play each window at its own speed, from its own start."""
    samples = windows.shape[-1]
    length = fft.prev_fast_len(int(samples * rng.uniform(0.9, 0.99)), real=True)
    result = np.empty((*windows.shape[:2], length), np.float32)
    for window, speed, played in zip(windows, speeds, result, strict=True):
        step = min(float(speed), (samples - 1) / length)
        start = rng.uniform(0, samples - 1 - step * (length - 1))
        for channel, out in zip(window, played, strict=True):
            resample(channel, start, step, out)
    return result


def _colour(
    windows: Floats, ripple: Floats, dullness: Floats, periodic: bool, rng: np.random.Generator
) -> Floats:
    """Pass through a smooth random frequency response, and a sensor's limited bandwidth."""
    count, _, samples = windows.shape
    margin = samples // 16  # continues the ends smoothly, since the transform joins them
    size = fft.next_fast_len(samples + 2 * margin, real=True)
    ends = (0, 0), (0, 0), (margin, size - samples - margin)
    spectra = fft.rfft(np.pad(windows, ends, "reflect", reflect_type="odd"))
    frequency = np.linspace(0, 1, spectra.shape[-1], dtype="f")
    waves = np.cos(np.pi * np.arange(1, 13, dtype="f")[:, None] * frequency)
    if periodic:
        waves -= 1  # leaves the carrier, far below the Nyquist frequency, at its level
    response = (rng.standard_normal((count, 1, 12), np.float32) / np.float32(6**0.5)) @ waves
    response = ripple * response - dullness * frequency**2 * (2 if periodic else 0.3)
    return fft.irfft(spectra * np.exp(response), size)[..., margin : margin + samples]
