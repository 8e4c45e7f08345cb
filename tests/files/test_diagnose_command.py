import numpy as np
import pytest

from railwatch.connectors.recordings import read_recording
from railwatch.connectors.recordings.voltages import phase_voltages
from railwatch.replay import diagnose_files
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError


def table(samples, header="Time (s),Va,Vb,Vc", numbers=None):
    numbers = range(len(samples)) if numbers is None else numbers
    rows = (",".join(map(str, [n / 4096, *samples[n]])) for n in numbers)
    return "\n".join([header, *rows])


def test_inspect(railwatch, save_comtrade, mains):
    path = save_comtrade(50 * mains(0.5))
    (line,) = railwatch("inspect", path, "--json").lines
    assert line["channels"] == ["VA", "VB", "VC"]
    assert (line["sample_rate_hz"], line["samples"]) == (4096, 2048)
    assert line["levels"][0]["rms"] == pytest.approx(220, rel=1e-3)
    assert "2,048 samples at 4,096 Hz, 0.5 s" in railwatch("inspect", path).out


def test_a_fault_is_placed_in_its_window_and_listed_first(railwatch, save_wav, mains):
    samples = mains(4)
    samples[9000:10000] *= 0.6
    path = save_wav(samples)
    outcome = railwatch("diagnose", path, "--json")
    assert [(line["start_s"], line["label"]) for line in outcome.lines] == [
        (0, "normal"),
        (1, "normal"),
        (2, "sag"),
        (3, "normal"),
    ]
    assert (outcome.status, outcome.err, outcome.lines[2]["file"]) == (0, "", str(path))
    rows = [row.split()[:2] for row in railwatch("diagnose", path).out.splitlines() if "." in row]
    assert rows[1:4] == [["2-3", "sag"], ["0-2", "normal"], ["3-4", "normal"]]


@pytest.mark.parametrize(
    ("seconds", "durations"),
    [(0.1, [0.1]), (1, [1]), (2.09, [1, 1.09]), (2.1, [1, 1, 0.1]), (1.5, [1, 0.5])],
)
def test_no_tail_is_skipped(railwatch, save_wav, mains, seconds, durations):
    lines = railwatch("diagnose", save_wav(mains(seconds, 5000), rate=5000), "--json").lines
    assert [(line["duration_s"], line["label"]) for line in lines] == [
        (duration, "normal") for duration in durations
    ]


def test_blocks_change_no_window_and_progress_reaches_the_end(save_wav, mains, monkeypatch):
    recording = read_recording(save_wav(mains(5.05)))
    diagnoser = diagnose_files.FileDiagnoser(UnitSettings())
    whole = diagnoser.diagnose(recording)
    monkeypatch.setattr(diagnose_files, "BLOCK_SAMPLES", 2 * 3 * 4096)
    shares = []
    parts = diagnoser.diagnose(recording, lambda done, total: shares.append(done / total))
    assert parts.windows == whole.windows
    assert (len(shares), shares[-1]) == (3, 1)
    np.testing.assert_array_equal(parts.samples(parts.windows[1]), recording.samples[:, 4096:8192])


def test_bad_files_cost_only_their_own_results(railwatch, save_wav, mains):
    good, short = save_wav(mains()), save_wav(mains(0.05), "short.wav")
    outcome = railwatch("diagnose", "absent.wav", short, good, "--json")
    assert (outcome.status, outcome.lines) == (1, railwatch("diagnose", good, "--json").lines)
    assert outcome.err.splitlines() == [
        "railwatch: absent.wav: No such file or directory",
        f"railwatch: {short}: it lasts 0.05 s; a diagnosis needs 0.1 s",
    ]


@pytest.mark.parametrize(
    ("supply", "option"),
    [
        ({"rms": 400}, "--nominal-voltage 400"),
        ({"rms": 1}, "--nominal-voltage 1"),
        ({"hz": 60}, "--nominal-frequency 60"),
    ],
)
def test_a_wrong_nominal_gets_a_hint_that_works(railwatch, save_wav, mains, supply, option):
    path = save_wav(mains(**supply))
    assert railwatch("diagnose", path, "--json").err.endswith(f"give {option}\n")
    outcome = railwatch("diagnose", path, "--json", *option.split())
    assert ({line["label"] for line in outcome.lines}, outcome.err) == ({"normal"}, "")


def test_a_real_loss_of_supply_gets_no_hint(railwatch, save_wav, mains):
    samples = mains(3)
    samples[1000:] *= 0.004
    noise = np.random.default_rng(0).normal(0, 1, samples.shape).astype(np.float32)
    assert railwatch("diagnose", save_wav(samples), save_wav(noise, "off.wav")).err == ""


def test_a_file_s_unit_and_line_frequency_are_used(railwatch, save_comtrade, mains):
    path = save_comtrade(50 * mains(hz=60), units=("kV",) * 3, gain=2e-5, line_hz=60)
    for options in ([], ["--nominal-voltage", "0.22"]):
        lines = railwatch("diagnose", path, path.with_suffix(".dat"), "--json", *options).lines
        assert [(line["label"], round(line["rms_v"])) for line in lines] == [("normal", 220)] * 2


def test_the_settings_give_the_nominal_and_the_window(railwatch, save, save_wav, mains):
    save("[diagnosis]\nnominal_voltage_v = 120\nwindow_s = 0.5\n", "railwatch.toml")
    lines = railwatch("diagnose", save_wav(mains(rms=120)), "--json").lines
    assert [line["label"] for line in lines] == ["normal"] * 4


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        ("ia,ib,ic,va,vb,vc", "va,vb,vc"),
        ("L1,L2,L3,N", "L1,L2,L3"),
        ("CH1 (A),CH2 (V)", "CH2"),
        ("F1-IA (A),F5-VA (V),F6-VB (V),F7-VC (V),F8-VN (V),Bus_U (V)", "F5-VA,F6-VB,F7-VC"),
        ("CH1 (V),CH2 (V),CH3 (V),CH4 (V)", None),
        ("IA (A),IB (A),IC (A)", None),
        ("in Va (V),in Vb (V),in Vc (V),out Va (V),out Vb (V),out Vc (V)", None),
    ],
)
def test_the_phase_voltages_are_found_or_asked_for(save, mains, header, chosen):
    samples = np.tile(mains(0.02), 2)[:, : header.count(",") + 1]
    recording = read_recording(save(table(samples, f"Time (s),{header}")))
    if chosen:
        assert ",".join(phase_voltages(recording).channels) == chosen
    else:
        with pytest.raises(RailwatchError, match="--channels"):
            phase_voltages(recording)


def test_named_channels_are_diagnosed(railwatch, save_wav, mains):
    path = save_wav(np.hstack([0 * mains(1), mains(1)]))
    assert (
        railwatch("diagnose", path, "--json", "--channels", "4,5,6").lines[0]["label"] == "normal"
    )
    assert railwatch("diagnose", path, "--json", "--channels", "CH1").lines[0]["label"] == "off"


def test_holes_and_missing_samples_are_reported_and_read_as_no_fault(railwatch, save, mains):
    samples = mains(2)
    samples[1024, 1] = np.nan
    path = save(table(samples, numbers=[*range(4096), *range(5120, 8192)]))
    outcome = railwatch("diagnose", path, "--json")
    assert [(round(line["start_s"], 3), line["label"]) for line in outcome.lines] == [
        (0, "normal"),
        (0.25, "normal"),
        (1.25, "normal"),
    ]
    assert "no window spans 0.25 to 0.250244141 s, 1 to 1.25 s" in outcome.err


def test_a_long_table_is_summarised(railwatch, save_wav, mains):
    samples = mains(40)
    samples.reshape(20, 2, -1)[:, 0] = 0
    out = railwatch("diagnose", save_wav(samples)).out
    assert "10 more rows (10 normal)" in out
    assert "40 windows of ch1, ch2, ch3: 20 off, 20 normal." in out


def test_channel_names_stay_text(railwatch, save, mains):
    path = save(table(mains(0.2), 'Time (s),[red]a[/red]x,"\x1b[2Jb",=c'))
    for command in ("inspect", "diagnose"):
        out = railwatch(command, path).out
        assert "[red]a[/red]x" in out and "\\x1b[2Jb" in out and "\x1b" not in out


def test_an_empty_channel_is_named(railwatch, save, mains):
    rows = "".join(f"{n / 4096},{a},{b},\n" for n, (a, b, _) in enumerate(mains(0.2)))
    outcome = railwatch("diagnose", save("Time (s),Va,Vb,Vc\n" + rows))
    assert "channel 'Vc' is empty" in outcome.err
