"""`railwatch train` with default options, beside MiniRocket.

    python -m venv build/aeon && build/aeon/bin/pip install aeon
    python benchmarks/training.py --aeon build/aeon/bin/python SET...

Each SET holds train/ and test/. Both systems get the same windows and one thread. Times are CPU
time: the whole command for our training, and the best of three passes for prediction, which for
railwatch runs from samples to finished verdicts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from railwatch.connectors.model_files import load_user_diagnoser
from railwatch.processors.diagnosis.learned_settings import cut
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.training.labelled import Folder

ONE_THREAD = os.environ | {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "NUMBA")}


def run(*command):
    return subprocess.run(command, check=True, env=ONE_THREAD, stdout=subprocess.PIPE).stdout


def windows_of(folder, window):
    recordings = Folder(folder).recordings([], lambda *_: None)
    found = [(label, part) for label, one in recordings for part in cut(one.samples, window)]
    return np.array([part for _, part in found]), np.array([label for label, _ in found])


def compare(folder, aeon, scratch):
    model, before = scratch / "model", os.times()
    run(sys.executable, "-m", "railwatch", "train", folder / "train", "-o", model, "--json")
    train_s = sum(os.times()[2:4]) - sum(before[2:4])
    diagnoser = load_user_diagnoser(UnitSettings(model=model))
    card = diagnoser.model.card
    test, truth = windows_of(folder / "test", card.window_samples)
    times_s = []
    for _ in range(4):  # the first compiles
        started = time.process_time()
        verdicts = diagnoser.diagnose(test, card.sample_rate_hz)
        times_s.append(time.process_time() - started)
    accuracy = np.mean([verdict.label for verdict in verdicts] == truth)
    results = {"railwatch": (accuracy, train_s, min(times_s[1:]))}
    if aeon:
        train, labels = windows_of(folder / "train", card.window_samples)
        data = scratch / "windows.npz"
        np.savez(data, train=train, train_labels=labels, test=test, test_labels=truth)
        peer = Path(__file__).with_name("training_peer.py")
        results["minirocket"] = json.loads(run(aeon, peer, data))
    for system, (accuracy, train_s, predict_s) in results.items():
        print(
            f"{folder.name:14} {system:11} {accuracy:6.1%} of {len(test)} windows, trains in "
            f"{train_s:3.0f} s, predicts in {predict_s / len(test) * 1e6:5.0f} µs a window",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--aeon", help="the Python of an environment with aeon")
    arguments = parser.parse_args()
    for folder in arguments.sets:
        with tempfile.TemporaryDirectory() as scratch:
            compare(folder, arguments.aeon, Path(scratch))
