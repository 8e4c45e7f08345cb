import numpy as np
import pytest

from railwatch.connectors.recordings import read_recording
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError

VALUES = np.round(311 * np.sin(np.arange(400)[:, None] * 0.08 + [0.3, 2.1]), 2)


def body(row, numbers=range(400), rate=4000):
    """`row` is a format of n, t (seconds), ms, a and b."""
    cells = ({"n": n, "t": n / rate, "ms": 1e3 * n / rate} for n in numbers)
    return "".join(
        row.format(**cell, a=a, b=b) + "\n" for cell, (a, b) in zip(cells, VALUES, strict=False)
    )


PLAIN = body("{t},{a},{b}")
SAVED = {
    "seconds": "Time (s),Va,Vb\n" + PLAIN,
    "bare time": "time,Va,Vb\n" + PLAIN,
    "suffix": "t_ms,Va,Vb\n" + body("{ms},{a},{b}"),
    "time last": "Va [V],Vb [V],TIME [ms]\n" + body("{a},{b},{ms}"),
    "unit row": "x-axis,Va,Vb,\nsecond,Volt,Volt,\n\n" + body("{t:+E},{a},{b},"),
    "german": "Zeit;Va;Vb\r\n(ms);(V);(V)\r\n" + body("{ms};{a};{b}\r").replace(".", ","),
    "spaces": "# time (s)  Va (V)  Vb (V)\n" + body("  {t:.6f} {a:9.2f} {b:9.2f}"),
    "counter and time": "Sample,Time (s),Va,Vb\n" + body("{n},{t},{a},{b}"),
    "dataframe index": ",time_s,Va,Vb\n" + body("{n},{t},{a},{b}"),
    "stated rate": "# Logger 7\n# Sample rate: 4 kHz\nVa,Vb\n" + body("{a},{b}"),
    "stated interval": "Date,2026-03-01\nSample Interval (us),250\n\nVa,Vb\n" + body("{a},{b}"),
    "increment": "X,Va,Vb,Start,Increment,\nSequence,Volt,Volt,-1e-3,2.5e-4\n"
    + body("{n},{a},{b},"),
    "labelled block": '"BlockNumber",1,1\n"TraceName","Va ","Vb "\n"HUnit","s","s"\n'
    '"Time","12:33:56","12:33:56"\n\n' + body("  {t:E}, {a}, {b},"),
    "stamps": "timestamp,Va,Vb\n" + body("2026-03-01T08:00:{t:09.6f}Z,{a},{b}"),
    "comma and space": "time, Va, Vb\n" + body("2026-03-01T08:00:{t:09.6f}, {a}, {b}"),
    "month name": "time,Va,Vb\n" + body("14 Mar 2026 08:00:{t:09.6f},{a},{b}"),
    "date and clock": "Date\tTime\tVa\tVb\n" + body("01/02/2026\t8:00:{t:09.6f}\t{a}\t{b}"),
    "epoch seconds": "time,Va,Vb\n" + body("{t:.6f},{a},{b}", range(7 * 10**12, 8 * 10**12)),
    "footer": "Time (s),Va,Vb\n" + PLAIN + ",,\nMean,0.5,0.5\nEnd of data\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_waveform_reads_the_same_however_it_was_saved(save, text):
    recording = read_recording(save(text))
    assert (recording.channels, recording.sample_rate_hz) == (("Va", "Vb"), 4000)
    np.testing.assert_array_equal(recording.samples, VALUES.T.astype(np.float32))


def test_settings_beside_the_data_are_read(save):
    side = ["Record Length,400,Points", "Sample Interval,2.5e-4,s", "Source,CH1,"] + [",,"] * 397
    rows = zip(side, body("{t},{a}").splitlines(), strict=True)
    recording = read_recording(save("\n".join(map(",".join, rows))))
    assert (recording.sample_rate_hz, recording.samples.shape) == (4000, (1, 400))


UNTIMED = {
    "no time": ("Va,Vb\n" + body("{a},{b}"), 2),
    "no header": (PLAIN, 2),
    "one column": (body("{a}"), 1),
    "one column of decimal commas": ("Va\n" + body("{a:.2f}").replace(".", ","), 1),
    "counter": ("n,Va,Vb\n" + body("{n},{a},{b}"), 2),
    "milliseconds without their unit": ("time,Va,Vb\n" + body("{ms},{a},{b}"), 2),
    "whole seconds": ("Time (s),Va,Vb\n" + body("{t:.0f},{a},{b}"), 2),
    "phases named R, S, T": ("R,S,T\n" + body("{a},{b},{a}"), 3),
}


@pytest.mark.parametrize(("text", "channels"), UNTIMED.values(), ids=UNTIMED)
def test_a_rate_is_never_guessed(save, text, channels):
    with pytest.raises(RailwatchError, match="give --sample-rate"):
        read_recording(save(text))
    recording = read_recording(save(text), 4000)
    assert (recording.sample_rate_hz, recording.samples.shape) == (4000, (channels, 400))
    np.testing.assert_allclose(recording.samples[0], VALUES[:, 0], rtol=1e-6)


@pytest.mark.parametrize("form", [".9f", ".6f", ".5f", ".4f", ".3f", ".5g"])
def test_rounded_times_give_the_true_rate(save, form):
    text = "".join(f"{n / 4096:{form}},{n % 7}\n" for n in range(3 * 4096))
    recording = read_recording(save("Time (s),Va\n" + text))
    assert [stretch.sample_rate_hz for stretch in recording.stretches] == [4096]


@pytest.mark.parametrize("lost", [1, 2, 4000])
@pytest.mark.parametrize("row", ["{t:.5f},{a},{b}", "{n},{a},{b}"])
def test_a_hole_is_never_joined(save, row, lost):
    header = "Time (s),Va,Vb\n" if "t" in row else "Sample rate,4000\nSample,Va,Vb\n"
    recording = read_recording(save(header + body(row, [*range(150), *range(150 + lost, 9999)])))
    before, after = recording.stretches
    assert (before.stop, after.start, after.sample_rate_hz) == (150, 150, 4000)
    assert after.start_s == pytest.approx((150 + lost) / 4000)
    with pytest.raises(RailwatchError, match=r"time jumps .* after 0\.0375 s"):
        _ = recording.samples


@pytest.mark.parametrize("share", [0.02, 0.05, 0.3])
def test_samples_lost_throughout_are_never_joined(save, share):
    kept = np.flatnonzero(np.random.default_rng(1).random(900) > share).tolist()
    try:
        recording = read_recording(save("Time (s),Va,Vb\n" + body("{t},{a},{b}", kept)))
    except RailwatchError as error:
        assert "do not rise in even steps" in str(error)
    else:
        assert len(recording.stretches) == 1 + (np.diff(kept[:400]) > 1).sum()


def test_a_given_rate_overrules_the_file_and_says_so(save):
    recording = read_recording(save(SAVED["seconds"]), 5000)
    assert recording.sample_rate_hz == 5000
    assert recording.notes == ("--sample-rate overrules the file's own 4000 Hz",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Time (s),Va,Vb\nabout 0,1.5,2.5\n" + PLAIN, "line 2: 'about 0' under 'Time \\(s\\)'"),
        ("Time (s),Va,Vb\n0,over,2.5\n" + PLAIN, "line 2: 'over' under 'Va'"),
        ("Time (s),Va,Vb\n,1.5,2.5\n" + PLAIN, "line 2 has no time"),
        ("Time (s),Va,Vb\n" + body("{t},{a} V,{b}"), "hold a unit"),
        (body("{n},{n}"), "may be one number or two; give --decimal"),
        ("Time (s),Va,Vb\n", "no table of numbers"),
        ("Time (s),Va\n" + body("{t},({a})"), r"no column of samples: '\(91.91\)' is not a number"),
        (" \n", "the file is empty"),
        (",".join(["1.5"] * 50_000), "a row for each sample"),
    ],
    ids=range(9),
)
def test_a_flaw_is_named(save, text, message):
    with pytest.raises(RailwatchError, match=message):
        read_recording(save(text), 4000)


def test_a_missing_sample_is_not_a_zero(save):
    recording = read_recording(save(SAVED["seconds"].replace(f",{VALUES[0, 1]}\n", ",\n", 1)))
    assert recording.length == 400
    with pytest.raises(RailwatchError, match="sample 1 of 'Vb' is missing"):
        _ = recording.samples


def test_a_unit_in_another_encoding_is_asked_for(save):
    path = save("Time (µs),Va,Vb\n" + body("{n},{a},{b}"), encoding="cp1252")
    with pytest.raises(RailwatchError, match="--encoding"):
        read_recording(path)
    assert read_recording(path, options=TextOptions("cp1252")).sample_rate_hz == 1e6


@pytest.mark.parametrize(
    ("name", "channels", "rate", "length", "first"),
    [
        ("keysight_scope_0.csv", ("1", "2"), 1e9, 2000, -402.01005e-6),
        ("picoscope_german_tab.txt", ("Kanal A", "Kanal B"), 1e3 / 2.62144, 50, 2.986236),
        ("rigol_DS1054Z-A.csv", ("CH1", "CH2", "CH3", "CH4"), 2e9, 1200, 3.28),
        ("rigol_DS1102E-D.csv", ("CH1", "CH2"), 5e5, 600, -1.28),
        ("yokogawa_dlm4000.csv", ("CH1", "CH3"), 1.25e6, 1250, 0.241e-3),
    ],
)
def test_oscilloscope_exports(reference_dir, name, channels, rate, length, first):
    recording = read_recording(reference_dir / "data" / "instrument_exports" / name)
    assert (recording.channels, recording.length) == (channels, length)
    assert (recording.sample_rate_hz, recording.samples[0, 0]) == pytest.approx((rate, first))
