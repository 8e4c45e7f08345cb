"""Band energies (`db4`, level 3, float32) per CPU-second: ours beside batched PyWavelets."""

import time

import numpy as np
import pywt

from railwatch.processors.diagnosis.wavelet_packet import band_energies

FREQUENCY_ORDER = [0, 1, 3, 2, 6, 7, 5, 4]


def pywavelets_batched(signals):
    bands = [signals]
    for _ in range(3):
        bands = [half for band in bands for half in pywt.dwt(band, "db4", "periodization")]
    energies = np.stack([np.einsum("ij,ij->i", bands[i], bands[i]) for i in FREQUENCY_ORDER], 1)
    return energies / energies.sum(axis=1, keepdims=True)


def _rate(function, signals, seconds):
    started, done = time.process_time(), 0
    while (spent := time.process_time() - started) < seconds:
        done += len(function(signals))
    return done / spent


def rates(seconds=0.3):
    """Signals of 4,096 samples per CPU-second, by system, each at its best batch size."""
    signals = np.random.default_rng(0).normal(size=(1024, 4096)).astype(np.float32)
    np.testing.assert_allclose(band_energies(signals), pywavelets_batched(signals), atol=1e-5)
    systems = {"railwatch": band_energies, "pywavelets_batched": pywavelets_batched}
    return {
        name: max(_rate(function, signals[:batch], seconds) for batch in (16, 64, 256, 1024))
        for name, function in systems.items()
    }


if __name__ == "__main__":
    found = rates()
    for name, rate in found.items():
        print(f"{name}: {rate:,.0f} signals per CPU-second")
    print(f"ratio: {found['railwatch'] / found['pywavelets_batched']:.1f}")
