import subprocess
import sys

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import railwatch


def test_every_name_resolves_and_none_is_loaded_early():
    assert all(getattr(railwatch, name).__name__ == name for name in railwatch.__all__)
    code = "import sys, railwatch; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@parametrize_with_checks([railwatch.WaveletPacketEnergy()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("features", [railwatch.WaveletPacketEnergy, railwatch.WaveformFeatures])
def test_features_and_network_drop_into_a_pipeline(features):
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2
    windows = np.sin(0.1 * np.arange(512) + rng.uniform(0, 7, (60, 1)))
    windows += rng.normal(0, 0.01, windows.shape) + labels[:, None] * 0.2 * np.sin(np.arange(512))
    network = railwatch.WaveletNetwork(random_state=0)
    pipeline = make_pipeline(features(), StandardScaler(), PCA(0.95), network)
    assert cross_val_score(pipeline, windows, labels, cv=3).min() > 0.9


def test_an_array_is_diagnosed_window_by_window():
    volts = 230 * np.sqrt(2) * np.sin(2 * np.pi * 60 * np.arange(12288) / 4096)
    volts[5000:6000] *= 0.6
    windows = railwatch.diagnose(volts, 4096, nominal_voltage_v=230, nominal_frequency_hz=60)
    found = [(window.start_s, window.verdict.label) for window in windows]
    assert found == [(0, "normal"), (1, "sag"), (2, "normal")]


@pytest.mark.parametrize(
    ("shape", "options", "reason"),
    [
        ((4096, 3), {}, "channels, samples"),
        ((4096,), {"sample_rate_hz": 0}, "sample_rate_hz"),
        ((4096,), {"nominal_voltage_v": -1}, "nominal_voltage_v"),
        ((4096,), {"model": "absent.model"}, "can't read the model"),
    ],
)
def test_a_wrong_argument_is_named(shape, options, reason):
    with pytest.raises(railwatch.RailwatchError, match=reason):
        railwatch.diagnose(np.ones(shape), **{"sample_rate_hz": 4096} | options)
