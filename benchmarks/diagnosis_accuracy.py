"""Accuracy of the built-in diagnosis on signals from a generator that it was not trained on.

python -m benchmarks.diagnosis_accuracy [--healthy N] [--faulty N] [--seed N] [--data FOLDER]
"""

import argparse
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.acceptance_signals import FAULTS, cases
from railwatch import diagnose, read_recording
from railwatch.connectors.diagnosers import load_builtin
from railwatch.schemas.diagnosis_settings import UnitSettings


@cache
def diagnoser(nominal_hz):
    return load_builtin(UnitSettings(nominal_frequency_hz=nominal_hz))


def score(seed, fault_count, count, seconds):
    """Windows with exactly the right faults, by the product and by each half of it alone."""
    right, errors, doubted = Counter(), Counter(), Counter()
    for case in cases(seed, fault_count, count, seconds):
        model, windows = diagnoser(case.nominal_hz), case.volts[None]
        (verdict,) = model.diagnose(windows, case.rate_hz)
        said = set(verdict.faults) or {verdict.label} - {"normal"}
        right["product"] += said == case.faults
        doubted[said == case.faults] += verdict.confidence < 0.9
        errors.update([f"+{name}" for name in said - case.faults])
        errors.update([f"-{name}" for name in case.faults - said])
        measured, outputs = model.examine(windows, case.rate_hz)
        for name, flags in (("network", outputs[0] > 0.5), ("limits", measured.sizes[0] >= 1)):
            right[name] += set(np.compress(flags, FAULTS)) == case.faults
    shares = ", ".join(f"{name} {100 * hits / count:.3f}%" for name, hits in right.items())
    length = "1 s" if seconds else "five cycles to 0.6 s"
    print(f"{fault_count} faults, {length}: {count - right['product']} of {count} wrong; {shares}")
    print(f"    confidence under 0.9: {doubted[False]} wrong and {doubted[True]} right verdicts")
    print("   ", ", ".join(f"{name} {n}" for name, n in errors.most_common()), flush=True)


def steady_errors(seed, count):
    """The worst error of each measurement on steady one-second signals with noise at 30-60 dB."""
    rng, worst = np.random.default_rng(seed), np.zeros(3)
    for _ in range(count):
        rate_hz, nominal_hz = rng.choice([2000, 4096, 6400, 20_000]), rng.choice([50.0, 60.0])
        hz, volts = nominal_hz * rng.uniform(0.95, 1.05), rng.uniform(200, 240)
        thd, noise = rng.uniform(0, 0.2), 10 ** -rng.uniform(1.5, 3)
        angle = 2 * np.pi * (hz * np.arange(rate_hz) / rate_hz - np.arange(3)[:, None] / 3)
        angle += rng.uniform(0, 7)
        wave = np.sin(angle)
        for order, share in zip((3, 5, 7, 13), rng.dirichlet(np.ones(4)), strict=True):
            wave += thd * share**0.5 * np.sin(order * angle + rng.uniform(0, 7))
        signal = volts * (2**0.5 * wave + noise * rng.standard_normal(wave.shape))
        (verdict,) = diagnoser(nominal_hz).diagnose(signal[None].astype(np.float32), rate_hz)
        true_v = volts * np.sqrt(1 + thd**2 + noise**2)
        errors = 100 * (verdict.rms_v / true_v - 1), verdict.frequency_hz - hz
        worst = np.maximum(worst, np.abs([*errors, verdict.thd_pct - 100 * thd]))
    print(
        "worst of {} steady signals: rms {:.3f}%, {:.4f} Hz, THD {:.2f} points".format(
            count, *worst
        )
    )


def recorded(path):
    """The verdicts of `railwatch diagnose`."""
    recording = read_recording(path)
    return [window.verdict for window in diagnose(recording.samples, recording.sample_rate_hz)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--healthy", type=int, default=100_000)
    parser.add_argument("--faulty", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=2000, help="development used seeds to 1000")
    parser.add_argument("--data", type=Path, help="a folder that holds mains/ and grid_faults/")
    options = parser.parse_args()

    if options.data:
        files = sorted((options.data / "mains").glob("*.wav"))
        print("mains:", dict(Counter(v.label for path in files for v in recorded(path))))
        for path in sorted((options.data / "grid_faults").glob("*.wav")):
            print(f"{path.stem}:", *("+".join(v.faults) or v.label for v in recorded(path)))
    steady_errors(options.seed, options.faulty // 5)
    for seconds, share in ((1.0, 1), (None, 0.5)):
        for fault_count in (1, 2):
            score(options.seed, fault_count, int(share * options.faulty), seconds)
    score(options.seed, 0, options.healthy // 10, None)
    score(options.seed, 0, options.healthy, 1.0)


if __name__ == "__main__":
    main()
