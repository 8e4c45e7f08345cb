"""CPU time of `--help`, `train` and the Python API, small and large.

python -m benchmarks.interfaces
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from benchmarks.files import measure

RATE_HZ = 4096


def commands(folder):
    print("--help: {:.2f} s".format(min(measure(["--help"])[0] for _ in range(3))))
    rng = np.random.default_rng(0)
    for recordings, seconds in ((3, 2), (30, 60)):
        classes = folder / f"{recordings}"
        for name, share in {"normal": 0, "slight": 0.03, "strong": 0.1}.items():
            (classes / name).mkdir(parents=True)
            for number in range(recordings):
                samples = signal(rng, seconds, share).T
                wavfile.write(classes / name / f"{number}.wav", RATE_HZ, samples)
        _, cpu_s, peak_mb = measure(["train", str(classes), "-o", str(folder / "model")])
        print(f"train, {3 * recordings} files of {seconds} s: {cpu_s:.1f} s, {peak_mb:.0f} MB")


def signal(rng, seconds, fifth_share=0.0):
    angle = 2 * np.pi * (50 * np.arange(seconds * RATE_HZ) / RATE_HZ - np.arange(3)[:, None] / 3)
    volts = 311 * (np.sin(angle) + fifth_share * np.sin(5 * angle))
    return (volts + rng.normal(0, 2, volts.shape)).astype(np.float32)


def api():
    import railwatch

    for seconds in (1, 1000):
        volts = signal(np.random.default_rng(0), seconds)
        windows = volts.reshape(3, seconds, RATE_HZ).transpose(1, 0, 2)
        calls = {"diagnose": (railwatch.diagnose, volts, RATE_HZ)}
        for transformer in (railwatch.WaveletPacketEnergy, railwatch.WaveformFeatures):
            calls[transformer.__name__] = transformer().fit(windows).transform, windows
        for name, (call, *arguments) in calls.items():
            call(*arguments)
            started_s = time.process_time()
            call(*arguments)
            print(f"{name}, {seconds} windows: {1e3 * (time.process_time() - started_s):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch))
    api()
