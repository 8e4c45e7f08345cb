import numpy as np
import pytest

from benchmarks.acceptance_signals import cases
from railwatch.schemas.diagnosis import FAULTS
from tests.diagnosis.signals import PEAK_V, Mains, diagnoser

# The fault, the size from which it must be named, its limit's name, and a limit beyond that size.
CLASSES = [
    ("interruption", 0.05, "interruption_pu", 0.02),
    ("sag", 0.85, "sag_pu", 0.8),
    ("swell", 1.15, "swell_pu", 1.2),
    ("voltage_fluctuation", 3, "fluctuation_pct", 4),
    ("frequency_variation", 3, "frequency_pct", 4),
    ("pulse_transient", 0.3, "pulse_pu", 0.4),
    ("oscillatory_transient", 0.3, "oscillation_pu", 0.45),
    ("harmonics", 10, "thd_pct", 11),
    ("unbalance", 3.5, "unbalance_pct", 4),
]
SUPPLIES = {
    "default": Mains(),
    "slow, 60 Hz, reversed": Mains(2000, 60.0, rotation=-1),
    "fast, one phase": Mains(100_000, phases=1),
    "five cycles": Mains(6400, seconds=0.1),
    "ten seconds, odd length": Mains(3333, seconds=9.9873),
}


@pytest.mark.parametrize("supply", SUPPLIES)
@pytest.mark.parametrize(("fault", "size"), [row[:2] for row in CLASSES])
def test_each_fault_is_named_alone(supply, fault, size):
    mains = SUPPLIES[supply]
    verdict = mains.verdict(mains.faulty(fault, size))
    if fault == "unbalance" and len(mains.wave) == 1:
        assert verdict.unbalance_pct is None
        assert "unbalance needs three phases" in verdict.notes
    else:
        assert (verdict.label, verdict.faults) == (fault, (fault,))


@pytest.mark.parametrize(("fault", "size", "name", "limit"), CLASSES)
def test_a_wider_limit_lets_the_fault_pass(fault, size, name, limit):
    mains = Mains()
    verdict = mains.verdict(mains.faulty(fault, size), **{name: limit})
    assert verdict.label == ("sag" if fault == "interruption" else "normal")


@pytest.mark.parametrize(
    ("fault", "size", "name", "limit"),
    [
        ("interruption", 0.2, "interruption_pu", 0.3),
        ("sag", 0.93, "sag_pu", 0.95),
        ("swell", 1.07, "swell_pu", 1.05),
        ("voltage_fluctuation", 1.2, "fluctuation_pct", 0.8),
        ("frequency_variation", 1, "frequency_pct", 0.5),
        ("pulse_transient", 0.12, "pulse_pu", 0.08),
        ("oscillatory_transient", 0.12, "oscillation_pu", 0.08),
        ("harmonics", 4, "thd_pct", 3),
        ("unbalance", 1, "unbalance_pct", 0.7),
    ],
)
def test_a_tighter_limit_names_a_smaller_fault(fault, size, name, limit):
    mains = Mains()
    signal = mains.faulty(fault, size)
    assert fault not in mains.verdict(signal).faults
    assert mains.verdict(signal, **{name: limit}).faults == (fault,)


def test_faults_are_listed_most_severe_first():
    mains = Mains()
    signal = mains.faulty("harmonics", 12) * np.where(mains.during(0.6, 0.1), 0.6, 1)
    verdict = mains.verdict(signal + 0.5 * mains.during(0.2, 0.001))
    assert verdict.faults == ("sag", "pulse_transient", "harmonics")
    assert verdict.label == "sag"
    assert 0.6 <= verdict.focus_s <= 0.7


@pytest.mark.parametrize("sample", [0, 1, 2047, 4094, 4095])
@pytest.mark.parametrize("size", [-0.3, 0.3])
def test_a_pulse_shows_anywhere(sample, size):
    mains = Mains(phases=1)
    verdict = mains.verdict(mains.wave + size * (np.arange(4096) == sample))
    assert verdict.faults == ("pulse_transient",)
    assert verdict.focus_s == pytest.approx(sample / 4096)


@pytest.mark.parametrize("phases", [1, 3])
@pytest.mark.parametrize("ramp_s", [1e-6, 0.05, 0.3])
@pytest.mark.parametrize("moment_s", [0.005, 0.4, 0.995])
def test_power_up_and_shutdown_are_interruptions(phases, ramp_s, moment_s):
    mains = Mains(phases=phases)
    signal = mains.wave * np.clip((mains.t - min(moment_s, 0.995 - ramp_s)) / ramp_s, 0, 1)
    assert mains.verdict(signal).faults == ("interruption",)
    assert mains.verdict(signal[:, ::-1]).faults == ("interruption",)


@pytest.mark.parametrize(
    ("level", "length_s", "fault"), [(0.4, 1, "sag"), (1.4, 1, "swell"), (0, 0.9, "interruption")]
)
def test_the_network_alone_names_a_fault_that_lasts(level, length_s, fault):
    mains = Mains()
    signal = PEAK_V * mains.wave * np.where(mains.during(0, length_s), level, 1)
    (outputs,) = diagnoser().examine(signal[None], mains.rate_hz)[1]
    assert np.compress(outputs > 0.5, FAULTS).tolist() == [fault]


def test_side_effects_are_not_named():
    mains = Mains()
    inside = mains.during(0.3, 0.2) & mains.first
    jump = np.where(inside, 0.4 * np.sin(mains.angle + 0.6), mains.wave)
    assert mains.verdict(jump).faults == ("sag",)
    assert mains.verdict(mains.wave * np.where(mains.first, 0.7, 1)).faults == ("sag",)
    assert mains.verdict(mains.wave * ~mains.first).faults == ("sag",)
    spike = 1.04 * mains.wave + 2 * mains.during(0.303, 0.002)
    assert mains.verdict(spike).faults == ("pulse_transient",)
    assert mains.verdict(mains.faulty("oscillatory_transient", 2)).faults == (
        "oscillatory_transient",
    )


def test_faults_that_fill_only_part_of_a_window():
    mains = Mains()
    part = mains.during(0.5, 0.35)
    burst = mains.wave + 0.14 * np.sin(7 * mains.angle) * part
    assert mains.verdict(burst).faults == ("harmonics",)
    flicker = mains.wave * (1 + 0.04 * np.sin(2 * np.pi * 12 * (mains.t - 0.5)) * part)
    assert mains.verdict(flicker).faults == ("voltage_fluctuation",)


def test_a_square_modulation_is_a_fluctuation_but_two_load_steps_are_not():
    mains = Mains()
    square = mains.wave * (1 + 0.035 * np.sign(np.sin(2 * np.pi * 4 * mains.t)))
    assert mains.verdict(square).faults == ("voltage_fluctuation",)
    assert mains.verdict(mains.wave * (1 + 0.04 * mains.during(0.3, 0.25))).label == "normal"


@pytest.mark.parametrize("beat_hz", [-27, -24, -9, 4, 17, 25, 26.8])
def test_ripple_that_aliases_beside_the_fundamental_is_normal(beat_hz):
    mains = Mains()
    ripple = 0.02 * np.sin(2 * np.pi * (4096 + 50 + beat_hz) * mains.t)
    assert mains.verdict(mains.wave + ripple).label == "normal"


@pytest.mark.parametrize(("fault_count", "least_right"), [(0, 500), (1, 497), (2, 485)])
def test_signals_of_another_generator(fault_count, least_right):
    right = by_network = 0
    for case in cases(500, fault_count, 500):
        model = diagnoser(case.nominal_hz)
        (verdict,) = model.diagnose(case.volts[None], case.rate_hz)
        right += set(verdict.faults) == case.faults and verdict.label != "unknown"
        (outputs,) = model.examine(case.volts[None], case.rate_hz)[1]
        by_network += set(np.compress(outputs > 0.5, FAULTS)) == case.faults
    assert right >= least_right
    assert by_network >= 0.97 * least_right
