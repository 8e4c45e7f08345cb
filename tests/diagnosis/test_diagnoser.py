import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.diagnosis_accuracy import recorded
from benchmarks.diagnosis_speed import windows
from benchmarks.peers import diagnosis as peer
from railwatch.cli.main import app
from railwatch.connectors.diagnosers import load_builtin, load_diagnoser
from railwatch.processors.diagnosis.wavelet_packet import band_energies
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError
from tests.diagnosis.signals import PEAK_V, Mains, diagnoser


@pytest.mark.parametrize("rate_hz", [2000, 4096, 6400, 50_000])
@pytest.mark.parametrize("hz", [47.3, 49.91, 50.0, 60.4])
@pytest.mark.parametrize("thd", [0, 0.05, 0.2])
def test_steady_measurements_are_accurate(rate_hz, hz, thd):
    mains = Mains(rate_hz, hz)
    overtones = 0.8 * np.sin(5 * mains.angle + 1) + 0.6 * np.sin(13 * mains.angle)
    verdict = mains.verdict(1.02 * (mains.wave + thd * overtones), noise=0.01)
    assert verdict.rms_v == pytest.approx(1.02 * 220 * np.hypot(1, thd), rel=0.002)
    assert verdict.frequency_hz == pytest.approx(hz, abs=0.02)
    assert verdict.thd_pct == pytest.approx(100 * thd, abs=0.3)
    assert verdict.unbalance_pct < 0.2


def test_thd_is_accurate_where_samples_repeat_their_phases():
    mains = Mains(6400, 6400 / 107)
    verdict = mains.verdict(mains.wave + 0.2 * np.sin(13 * mains.angle), noise=0.001)
    assert verdict.thd_pct == pytest.approx(20, abs=0.1)


def test_evidence_shows_the_fault():
    mains = Mains()
    assert mains.verdict(mains.faulty("sag", 0.6)).rms_min_pu == pytest.approx(0.6, abs=0.01)
    assert mains.verdict(mains.faulty("swell", 1.3)).rms_max_pu == pytest.approx(1.3, abs=0.01)
    assert mains.verdict(mains.faulty("unbalance", 4)).unbalance_pct == pytest.approx(4, abs=0.05)
    shifted = mains.verdict(mains.faulty("frequency_variation", -4))
    assert shifted.frequency_hz == pytest.approx(48, abs=0.1)


def test_confidence_is_full_far_from_a_limit_and_falls_beside_it():
    mains = Mains()
    assert mains.verdict(mains.wave).confidence > 0.99
    assert mains.verdict(0.3 * mains.wave).confidence > 0.99
    assert mains.verdict(mains.faulty("harmonics", 8)).confidence < 0.9


def test_band_energies_are_those_of_the_wavelet_packet():
    mains = Mains(phases=1)
    signal = mains.faulty("oscillatory_transient", 1)
    shares = mains.verdict(signal, noise=0).band_energies
    np.testing.assert_allclose(shares, band_energies(signal[0]), atol=1e-6)


def test_notes_say_what_a_rate_or_length_cannot_show():
    assert Mains().verdict(Mains().wave).notes == ()
    brief = Mains(2000, seconds=0.2)
    assert brief.verdict(brief.wave).notes == (
        "this rate shows harmonics only up to order 19",
        "this rate can miss pulses under 0.5 ms and rings above 800 Hz",
        "this length can miss fluctuation slower than 8.5 Hz",
    )


def test_verdicts_do_not_depend_on_the_batch():
    signals = np.concatenate([windows(20, 4096.0, count) for count in range(3)])
    signals[7] = 0
    together = diagnoser().diagnose(signals, 4096)
    assert [diagnoser().diagnose(signal[None], 4096)[0] for signal in signals] == together
    assert diagnoser().diagnose(signals[::-1], 4096) == together[::-1]


def test_the_model_id_follows_the_settings():
    ids = {diagnoser().model_id, diagnoser(60.0).model_id, diagnoser(thd_pct=9).model_id}
    assert len(ids) == 3
    assert load_diagnoser(UnitSettings()).model_id in ids


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        (("x",), (0,)),
        (("1", "2", "3"), (0, 1, 2)),
        (("IA", "IB", "IC", "VA", "VB", "VC", "VN"), (3, 4, 5)),
        (("U_L1", "I_L1", "U_L2", "I_L2", "U_L3", "I_L3"), (0, 2, 4)),
        (("current", "voltage"), (1,)),
        (("va", "ia", "ib"), (0,)),
        (("va", "vb", "vc", "vdc"), (0, 1, 2)),
        (("in Va", "in Vb", "in Vc", "in Ia"), (0, 1, 2)),
    ],
)
def test_voltage_channels_are_chosen(channels, expected):
    assert diagnoser().select(channels, 4096) == expected


def test_input_that_does_not_fit_is_refused_with_the_reason():
    with pytest.raises(RailwatchError, match="--channels"):
        diagnoser().select(("left", "right"), 4096)
    with pytest.raises(RailwatchError, match="needs 800"):
        diagnoser().select(("va",), 500)
    named = load_diagnoser(UnitSettings(channels=("right",)))
    assert named.select(("left", "right"), 4096) == (1,)
    with pytest.raises(RailwatchError, match="no channel named right"):
        named.select(("left",), 4096)


def test_serving_imports_no_heavy_library():
    program = (
        "import sys; from railwatch.connectors.diagnosers import compile_builtin;"
        "compile_builtin();"
        "print({'sklearn', 'matplotlib', 'scipy.signal', 'pywt'} & {*sys.modules})"
    )
    diagnoser()
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_rebuild_writes_a_model_that_works(tmp_path):
    path = tmp_path / "rebuilt.model"
    result = CliRunner().invoke(app, ["rebuild", "-o", str(path), "--windows", "700"])
    assert "chosen" in result.stdout
    signals = PEAK_V * np.stack([Mains().wave, Mains().faulty("sag", 0.5)])
    _, outputs = load_builtin(UnitSettings(), path).examine(signals, 4096)
    assert np.argwhere(outputs > 0.5).tolist() == [[1, 1]]


@pytest.mark.parametrize(("fault_count", "least_same"), [(0, 200), (1, 197), (2, 190)])
def test_the_benchmark_peer_gives_the_same_verdicts(fault_count, least_same):
    signals = windows(200, 4096.0, fault_count)
    pairs = zip(diagnoser().diagnose(signals, 4096), peer.diagnose(signals), strict=True)
    assert sum((ours.label, ours.faults) == theirs[:2] for ours, theirs in pairs) >= least_same


def test_measured_mains_is_normal(reference_dir):
    paths = sorted((reference_dir / "data" / "mains").glob("*.wav"))
    assert {verdict.label for path in paths for verdict in recorded(path)} == {"normal"}


@pytest.mark.parametrize(
    ("name", "faults", "afterwards"),
    [
        ("interruption_recovers", ("interruption",), "normal"),
        ("loss_of_supply", ("interruption",), "off"),
        ("sag_with_swell", ("sag", "swell"), "normal"),
        ("short_sag", ("sag",), "normal"),
    ],
)
def test_measured_grid_faults_are_named(reference_dir, name, faults, afterwards):
    first, _, third, *_ = recorded(reference_dir / "data" / "grid_faults" / f"{name}.wav")
    assert first.faults[: len(faults)] == faults
    assert third.label == afterwards
