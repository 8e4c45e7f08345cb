import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from railwatch.processors.diagnosis.learned_cycles import find_periods, split_cycles
from railwatch.processors.diagnosis.learned_features import feature_groups, learned_features
from railwatch.processors.diagnosis.learned_settings import find_carrier
from railwatch.schemas.trained_model import FeatureSettings

CARRIER = FeatureSettings(5, 0.01, 1e-3, (16.0, 20.0, 24.0))
NO_CARRIER = FeatureSettings(6, 0.01, 1e-3, None)


@given(st.floats(60, 140), st.floats(0, 7))
def test_the_period_is_found_through_harmonics_and_a_sag(period, phase):
    angle = 2 * np.pi * np.arange(1000) / period + phase
    signal = np.sin(angle) + 0.3 * np.sin(3 * angle)
    signal[400:600] *= 0.5
    found = find_periods(signal.astype("f")[None, None], 50, 160)
    assert found == pytest.approx(period, rel=3e-3)


def test_distortion_sag_and_ring_are_split_apart():
    time = np.arange(1000)
    cycle = np.sin(2 * np.pi * time / 100) + 0.2 * np.sin(2 * np.pi * time / 20)
    ring = 0.3 * np.sin(time) * (abs(time - 850) < 40)
    signal = cycle * np.where((time >= 200) & (time < 500), 0.5, 1) + ring
    parts = split_cycles(signal.astype("f")[None], np.array([100.0]), 100)
    spectrum = abs(np.fft.rfft(parts.typical[0]))
    assert spectrum[5] / spectrum[1] == pytest.approx(0.2, abs=0.005)
    assert parts.envelope[0, 28] / parts.envelope[0, 8] == pytest.approx(0.5, abs=0.01)
    assert np.abs(parts.residual[0, :790]).max() < 0.02
    assert np.corrcoef(parts.residual[0], ring)[0, 1] > 0.98


def test_a_carrier_is_found_in_currents_but_not_in_noise(currents):
    rng = np.random.default_rng(0)
    assert find_carrier([currents("healthy", rng)], 512)[1] == pytest.approx(20, rel=0.02)
    assert find_carrier(list(rng.normal(size=(5, 1, 1024))), 512) is None


@pytest.mark.parametrize("settings", [CARRIER, NO_CARRIER])
@pytest.mark.parametrize("channels", [1, 3])
def test_features_are_bit_identical_in_any_batch(currents, settings, channels):
    rng = np.random.default_rng(0)
    windows = np.array([currents("weak", rng, 501)[:channels] for _ in range(19)])
    together = learned_features(windows, settings)
    for size in (1, 5):
        parts = [learned_features(windows[i : i + size], settings) for i in range(0, 19, size)]
        assert np.array_equal(np.vstack(parts), together)


def test_gain_changes_only_the_levels(currents):
    window = currents("weak", np.random.default_rng(0), 500)
    quiet, loud = learned_features(np.array([window, 4 * window]), CARRIER)
    level = np.char.endswith(feature_groups(window, CARRIER), "level")
    np.testing.assert_allclose(loud[level] - quiet[level], np.log(4), atol=0.01)
    np.testing.assert_allclose(loud[~level], quiet[~level], atol=0.01)


@pytest.mark.filterwarnings("error")
@given(st.integers(32, 300), st.sampled_from([0, 1e-30, 1, 1e12]), st.floats(4, 150))
def test_any_finite_window_has_finite_features(samples, size, period):
    steps = np.arange(samples)
    shapes = [steps * 0, steps * 0 + 1, steps == 0, steps == samples - 1, steps % 2, steps]
    windows = (np.array(shapes, float) * size).astype("f").reshape(2, 3, samples)
    settings = FeatureSettings(6, 0.0005, 1e-3, (period, period * 1.2, period * 3))
    assert np.isfinite(learned_features(windows, settings)).all()
