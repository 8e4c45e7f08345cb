import json
import sys

import numpy as np
import pytest
from scipy.io import wavfile

from railwatch.cli.main import main

RATE_HZ = 1000


@pytest.fixture(scope="session")
def currents():
    """Three phase currents. `weak` differs only between channels, `overload` only in level."""

    def make(label, rng, samples=1536):
        angle = 2 * np.pi * rng.normal(50, 0.2) * np.arange(samples) / RATE_HZ + rng.uniform(0, 7)
        signals = np.cos(angle - np.arange(3)[:, None] * 2 * np.pi / 3)
        signals[1] *= 0.9 if label == "weak" else 1
        signals += rng.normal(0, 0.01, signals.shape)
        return (signals * rng.uniform(9, 11) * (2 if label == "overload" else 1)).astype("f")

    return make


@pytest.fixture(scope="session")
def write_set(currents):
    def write(folder, labels, count=3, seed=0, samples=1536, rate_hz=RATE_HZ, channels=3):
        rng = np.random.default_rng(seed)
        for label in labels:
            (folder / label).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                signals = currents(label, rng, samples)[:channels]
                wavfile.write(folder / label / f"{seed}-{number}.wav", rate_hz, signals.T)
        return folder

    return write


@pytest.fixture
def railwatch(monkeypatch, capsys):
    """Runs the command; gives its JSON lines, or its text, or the message that it failed with."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["railwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out = capsys.readouterr().out
        if ending.value.code:
            return ending.value.code
        return [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out

    return run
