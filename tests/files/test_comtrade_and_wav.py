import wave

import numpy as np
import pytest

from railwatch.connectors.recordings import comtrade_files, is_recording, read_recording
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError

COUNTS = np.arange(-300, 300).reshape(200, 3)  # holds -1, which the 1991 revision reserved


@pytest.mark.parametrize("form", ["ASCII", "BINARY", "BINARY32", "FLOAT32"])
@pytest.mark.parametrize("suffixes", [(".cfg", ".dat"), (".CFG", ".Dat"), (".CFF",)])
def test_every_comtrade_form_in_blocks(save_comtrade, monkeypatch, form, suffixes):
    monkeypatch.setattr(comtrade_files, "BLOCK_BYTES", 700)
    recording = read_recording(save_comtrade(COUNTS, form=form, suffixes=suffixes, line_hz=60))
    assert recording.channels == ("VA", "VB", "VC")
    assert (recording.sample_rate_hz, recording.line_frequency_hz) == (4096, 60)
    np.testing.assert_allclose(recording.samples, 0.02 * COUNTS.T, rtol=1e-6)


@pytest.mark.parametrize("revision", ["", ",1997", ",2013"])
@pytest.mark.parametrize("start", ["03/14/2026,08:00:00", "2026-03-14,8:00:00.5"])
def test_revisions_and_dates_change_no_sample(save_comtrade, revision, start):
    recording = read_recording(save_comtrade(COUNTS, revision=revision, start=start))
    np.testing.assert_allclose(recording.samples, 0.02 * COUNTS.T, rtol=1e-6)


def test_binary_data_with_two_bytes_of_padding_is_read(save_comtrade):
    dat = save_comtrade(COUNTS).with_suffix(".dat")
    dat.write_bytes(dat.read_bytes() + b"\x1a\x1a")
    np.testing.assert_allclose(read_recording(dat).samples, 0.02 * COUNTS.T, rtol=1e-6)


@pytest.mark.parametrize("form", ["ASCII", "BINARY"])
def test_data_cut_to_half_is_refused_not_filled_with_zeros(save_comtrade, form):
    cfg = save_comtrade(COUNTS, form=form)
    data = cfg.with_suffix(".dat").read_bytes()
    cfg.with_suffix(".dat").write_bytes(data[: len(data) // 2])
    with pytest.raises(RailwatchError, match="cut short"):
        read_recording(cfg)


def test_data_in_another_format_than_declared_is_refused(save_comtrade):
    cfg = save_comtrade(COUNTS, form="BINARY32")
    cfg.write_text(cfg.read_text().replace("BINARY32", "BINARY"))
    with pytest.raises(RailwatchError, match="does not fit its configuration"):
        read_recording(cfg)


def test_a_missing_or_broken_part_is_named(save_comtrade):
    cfg = save_comtrade(COUNTS)
    assert is_recording(cfg) and not is_recording(cfg.with_suffix(".dat"))
    cfg.with_suffix(".dat").unlink()
    with pytest.raises(RailwatchError, match=r"event\.dat is missing"):
        read_recording(cfg)
    cfg.write_text("[editor]\nfont = 12\n")
    with pytest.raises(RailwatchError, match="not a valid COMTRADE configuration"):
        read_recording(cfg)


@pytest.mark.parametrize(("decimals", "rate"), [(6, 1600), (9, 1_600_000)])
def test_the_rate_comes_from_the_stamps_where_none_is_declared(save_comtrade, decimals, rate):
    start = "01/03/2026,08:00:00." + "0" * decimals
    path = save_comtrade(COUNTS, rates=((0, None),), stamps_us=np.arange(200) * 625, start=start)
    assert read_recording(path).sample_rate_hz == rate


def test_each_declared_rate_is_a_stretch(save_comtrade):
    path = save_comtrade(COUNTS, rates=((4000, 50), (4001, 100), (1000, 200)))
    fast, slow = read_recording(path).stretches
    assert (fast.stop, fast.sample_rate_hz) == (100, pytest.approx(4000.5))
    assert (slow.start_s, slow.sample_rate_hz) == (pytest.approx(0.025, rel=1e-3), 1000)


def test_stamps_show_a_hole_under_one_declared_rate(save_comtrade):
    stamps_us = np.arange(200) * 250 + np.repeat([0, 5_000_000], 100)
    path = save_comtrade(COUNTS, rates=((4000, None),), stamps_us=stamps_us)
    assert [stretch.start_s for stretch in read_recording(path).stretches] == [0, 5.025]
    path = save_comtrade(COUNTS, rates=((4000, None),), stamps_us=np.zeros(200))
    assert len(read_recording(path).stretches) == 1


def test_channels_are_chosen_by_name_or_number(save_comtrade):
    path = save_comtrade(COUNTS, names=("J2 -VA", "V", "V"))
    recording = read_recording(path, channels=["3", "j2-va"])
    assert recording.channels == ("V #2", "J2 -VA")
    np.testing.assert_allclose(recording.samples, 0.02 * COUNTS.T[[2, 0]], rtol=1e-6)
    with pytest.raises(RailwatchError, match="no channel 'VX'; the file has J2 -VA, V, V #2"):
        read_recording(path, channels=["VX"])


@pytest.mark.parametrize(
    ("name", "channels", "rate", "length", "stretches"),
    [
        ("dparrini/sample_ascii.cff", 4, 1200, 40, 1),
        ("dparrini/sample_ascii.cfg", 4, 1200, 40, 1),
        ("dparrini/sample_bin.cfg", 4, 15360, 5, 1),
        ("dparrini/sample_float32.cff", 1, 100, 301, 1),
        ("dparrini/sample_iso8859-1.cfg", 4, 1200, 40, 1),
        ("dparrini/sample_iso8859-1_bin.cfg", 4, 1200, 40, 1),
        ("nazir/test.cfg", 4, 1000, 6000, 1),
        ("silcock/real_1999_bin.cfg", 24, 7999 / 4.995215, 8000, 1),
        ("wisp/1.cfg", 4, 2403.4, 5316, 1),
        ("wisp/3.cfg", 24, 1359 / 1.698295, 1360, 1),
        ("wisp/4.CFG", 6, 600, 2399, 1),
        ("wisp/5.cfg", 37, 2000, 202, 1),
        ("yonwoo/test2.cfg", 15, 1000, 950, 5),
    ],
)
def test_recorders_files(reference_dir, name, channels, rate, length, stretches):
    recording = read_recording(reference_dir / "data" / "comtrade" / name)
    assert recording.read(0, recording.length).shape == (channels, length)
    assert recording.sample_rate_hz == pytest.approx(rate, rel=1e-4)
    assert len(recording.stretches) == stretches


def test_a_legacy_code_page_is_asked_for(reference_dir):
    path = reference_dir / "data" / "comtrade" / "nazir" / "test.cfg"
    assert "--encoding" in read_recording(path).notes[0]
    assert read_recording(path, options=TextOptions("cp866")).channels[1] == "Iв"


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_integer_wav_samples_are_counts(tmp_path, width):
    counts = np.arange(-120, 120).reshape(-1, 2)
    with wave.open(str(tmp_path / "pcm.WAV"), "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        stored = (counts + 128 * (width == 1)).astype("<i4")
        file.writeframes(stored.view(np.uint8).reshape(-1, 4)[:, :width].tobytes())
    recording = read_recording(tmp_path / "pcm.WAV")
    assert (recording.sample_rate_hz, recording.units) == (8000, ("counts", "counts"))
    np.testing.assert_array_equal(recording.samples, counts.T)
    np.testing.assert_array_equal(recording.read(7, 9), counts[7:9].T)


@pytest.mark.parametrize("kept", [3, 10, 30, 44, 1000])
def test_a_cut_wav_file_is_refused(save_wav, mains, kept):
    path = save_wav(mains())
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(RailwatchError, match="not a readable WAV file"):
        read_recording(path)
