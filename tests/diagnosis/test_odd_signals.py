import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.diagnosis.signals import Mains, diagnoser

MAINS = Mains()
NOISE = np.random.default_rng(1).standard_normal(MAINS.wave.shape)


def assert_finite(verdict):
    numbers = [v for v in msgspec.structs.astuple(verdict) if isinstance(v, float)]
    assert all(math.isfinite(number) for number in [*numbers, *verdict.band_energies])
    assert 0 <= verdict.confidence <= 1


def test_zeros_are_off_and_give_no_nan():
    verdict = MAINS.verdict(0 * MAINS.wave, noise=0)
    assert (verdict.label, verdict.faults, verdict.rms_v) == ("off", (), 0.0)
    assert verdict.frequency_hz is verdict.thd_pct is verdict.unbalance_pct is None
    assert_finite(verdict)


@pytest.mark.parametrize(
    "signal", [0.05 * MAINS.wave, 0.03 * NOISE, 0.03 + 0 * NOISE, 1e-40 * NOISE]
)
def test_off_comes_before_unknown(signal):
    assert MAINS.verdict(signal, noise=0).label == "off"


@pytest.mark.parametrize(
    ("signal", "noise", "reason"),
    [
        (np.where(MAINS.first, 0.7, MAINS.wave), 0, "stuck"),
        (np.where(MAINS.first, -1.2, MAINS.wave), 0.02, "stuck"),
        (np.where(MAINS.first & (MAINS.t > 0.6), 0.8, MAINS.wave), 0, "stuck"),
        (np.where(MAINS.first, 0.7 * NOISE, MAINS.wave), 0, "no wave"),
        (0.3 * NOISE, 0, "no wave"),
        (np.sin(8 * MAINS.angle), 0.003, "nominal frequency"),
        (np.clip(MAINS.wave + 0.01 * NOISE, -0.92, 0.92), 0, "clipped"),
        (np.minimum(MAINS.wave, 0.8), 0, "clipped"),
        (np.clip(1.5 * MAINS.wave, -1.2, 1.2), 0, "clipped"),
        (np.clip(MAINS.wave, -0.6, 0.6), 0.02, "clipped"),
        (np.sign(MAINS.wave), 0.01, "clipped"),
        (np.tile(MAINS.wave[0], (3, 1)), 0.003, "in phase"),
        (MAINS.wave, 0.12, "loud noise"),
        (MAINS.wave + 0.2, 0.003, "offset"),
        (np.sin(MAINS.angle + 0.5 * (MAINS.t > 0.5)), 0.003, "phase jump"),
        (MAINS.wave[:, :200], 0.003, "too few"),
        (np.where(MAINS.t == 0.5, np.nan, MAINS.wave), 0, "not finite"),
    ],
)
def test_unknown_says_why(signal, noise, reason):
    verdict = MAINS.verdict(signal, noise)
    assert (verdict.label, verdict.faults) == ("unknown", ())
    assert reason in verdict.notes[0]
    assert_finite(verdict)


@pytest.mark.parametrize("bits", [8, 12])
@pytest.mark.parametrize("rate_hz", [2000, 4096, 6400])
def test_a_flat_top_in_coarse_steps_is_not_clipping(bits, rate_hz):
    mains = Mains(rate_hz)
    flat = mains.wave + 0.03 * np.sin(3 * mains.angle) - 0.02 * np.sin(5 * mains.angle)
    steps = 2 ** (bits - 1) / 1.2
    assert mains.verdict(np.round(flat * steps) / steps, noise=0).label == "normal"


def test_a_nominal_far_too_low_is_a_swell_with_the_true_rms():
    verdict = MAINS.verdict(1000 * MAINS.wave, noise=10)
    assert verdict.faults == ("swell",)
    assert verdict.rms_v == pytest.approx(220_000, rel=0.002)


def test_60_hz_under_a_nominal_of_50_is_measured():
    (verdict,) = diagnoser(50.0).diagnose(311 * Mains(hz=60.0).wave[None], 4096)
    assert verdict.faults == ("frequency_variation",)
    assert verdict.frequency_hz == pytest.approx(60, abs=0.02)


@given(
    st.integers(1, 3).flatmap(
        lambda phases: arrays(
            np.float32,
            st.tuples(st.just(1), st.just(phases), st.integers(0, 900)),
            elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
        )
    ),
    st.sampled_from([0, 311]),
    st.sampled_from([800, 2000, 4096, 1e6]),
)
def test_any_finite_input_gives_a_finite_verdict(windows, volts, rate_hz):
    wave = volts * np.sin(2 * np.pi * 50 / rate_hz * np.arange(windows.shape[2]), dtype=np.float32)
    assert_finite(diagnoser().diagnose(windows + wave, rate_hz)[0])
