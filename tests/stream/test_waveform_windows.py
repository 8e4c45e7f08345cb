"""Which samples end up in which window, seen through a model that only passes them on."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from railwatch.processors.models import Diagnosers
from railwatch.processors.waveforms import windows as waveform_windows
from railwatch.processors.waveforms.intervals import add_span, covers
from railwatch.processors.waveforms.samples import window_samples
from railwatch.processors.waveforms.windows import WaveformWindows
from railwatch.schemas.results import Results
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S, Chunk

T0 = 1_800_000_000 * NS_PER_S


def diagnosers(window_s=1.0):
    return Diagnosers(SimpleNamespace(window_s=window_s, select=lambda channels, rate: (0,)))


def chunk(first, last, rate=4096, error_ns=0, vehicle="A", offset=0):
    """Samples that count up, so that any hole, repeat or swap shows."""
    time_ns = T0 + round(first * NS_PER_S / rate) + round(error_ns)
    data = [np.arange(first, last, dtype="<f4").tobytes()]
    return Chunk(offset, vehicle, "aux", time_ns, rate, ("v",), last - first, data, None, None)


def quarters(start_s, stop_s, **options):
    return [chunk(at, at + 1024, **options) for at in range(start_s * 4096, stop_s * 4096, 1024)]


def second(item):
    return ((item.start_ns if hasattr(item, "start_ns") else item.time_ns) - T0) // NS_PER_S


def assemble(chunks, finish=True):
    fold, results = WaveformWindows(diagnosers()), Results()
    windows = fold.feed(chunks, results) + (fold.finish(results) if finish else [])
    samples = {second(window): window_samples([window.pieces], (0,))[0, 0] for window in windows}
    assert len(samples) == len(windows)
    assert results.used + results.duplicates + len(results.rejected) == len(chunks)
    return samples, results


def cut(rng, total, longest, rate):
    edges = np.unique(
        np.r_[0, np.cumsum(rng.integers(1, longest + 1, total)), total].clip(0, total)
    )
    return [chunk(int(a), int(b), rate) for a, b in pairwise(edges)]


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([2000, 4096, 6400]), st.sampled_from([60, 900, 9000]))
def test_exact_stamps_give_the_same_windows_in_any_chunking_order_and_duplication(
    seed, rate, longest
):
    rng = np.random.default_rng(seed)
    chunks = cut(rng, 4 * rate, longest, rate)
    chunks += [c for c in chunks + cut(rng, 4 * rate, longest, rate) if rng.random() < 0.3]
    rng.shuffle(chunks)
    samples, results = assemble(chunks, finish=False)
    assert sorted(samples) == [0, 1, 2, 3]
    for at, window in samples.items():
        assert np.array_equal(window, np.arange(at * rate, (at + 1) * rate))
    assert not results.gaps and not results.rejected


@given(
    st.integers(0, 2**32),
    st.sampled_from([4000, 4096, 10_000]),
    st.sampled_from([0.02, 0.25, 0.3, 1, 2.5]),
    st.sampled_from([0, 2 * NS_PER_MS]),
    st.floats(-100e-6, 100e-6),
    st.sampled_from([1, NS_PER_MS]),
)
def test_jitter_and_drift_join_by_count(seed, rate, chunk_s, jitter_ns, drift, stamp_step_ns):
    rng, length, chunks = np.random.default_rng(seed), round(chunk_s * rate), []
    for first in range(0, 90 * rate, length):
        error_ns = rng.uniform(-jitter_ns, jitter_ns) + drift * first / rate * NS_PER_S
        chunks.append(chunk(first, first + length, rate, error_ns))
        chunks[-1].time_ns = (chunks[-1].time_ns + stamp_step_ns // 2) // stamp_step_ns
        chunks[-1].time_ns *= stamp_step_ns
    samples, results = assemble(chunks)
    # Drift moves the end of the signal off the grid, so the last window may be short.
    assert set(samples) >= set(range(89))
    assert [gap for gap in results.gaps if second(gap) < 89] == []
    for at in range(89):
        assert (np.diff(samples[at]) == 1).all()
        assert abs(len(samples[at]) - rate) <= 0.02 * rate
    # Only where stamps first show themselves inexact may a few samples fall between windows.
    skipped = [samples[at + 1][0] - samples[at][-1] - 1 for at in range(88)]
    assert sum(count > 1 for count in skipped) <= 1
    assert max(skipped) <= 0.006 * rate


@pytest.mark.parametrize("length", [8, 1024])
def test_a_lost_chunk_gives_a_gap_and_spares_the_other_windows(length):
    chunks = [chunk(at, at + length) for at in range(0, 3 * 4096, length) if at != 4096 + 1024]
    samples, results = assemble(chunks)
    assert sorted(samples) == [0, 2]
    [gap] = results.gaps
    assert (second(gap), gap.cause) == (1, "missing_samples")
    assert gap.coverage == pytest.approx(1 - length / 4096, abs=1e-6)


def test_a_clock_that_steps_back_gives_a_gap_and_not_a_splice():
    chunks = quarters(0, 3)
    for later in chunks[6:]:
        later.time_ns -= 125 * NS_PER_MS
    samples, results = assemble(chunks)
    assert sorted(samples) == [0]
    assert [second(gap) for gap in results.gaps] == [1, 2]


def test_a_changed_rate_costs_only_the_window_in_which_it_changed():
    chunks = quarters(0, 2)[:6] + [chunk(at, at + 2000, 8000) for at in range(12_000, 24_000, 2000)]
    samples, results = assemble(chunks)
    assert {at: len(window) for at, window in samples.items()} == {0: 4096, 2: 8000}
    assert [(second(gap), gap.cause) for gap in results.gaps] == [(1, "format_changed")]


def test_a_backlog_interleaved_with_live_data_loses_nothing():
    pairs = zip(quarters(0, 200), quarters(1000, 1200), strict=True)
    samples, results = assemble([one for pair in pairs for one in pair], finish=False)
    assert sorted(samples) == [*range(200), *range(1000, 1200)]
    assert not results.gaps


def test_a_chunk_that_comes_after_its_gap_was_reported_is_rejected():
    missing, *rest = quarters(0, 125)
    _, results = assemble([*rest, missing, rest[10]], finish=False)
    assert [second(gap) for gap in results.gaps] == [0]
    assert [rejected.cause for rejected in results.rejected] == ["too_late"]
    assert results.duplicates == 1


def test_a_silent_unit_expires_only_after_both_records_and_time_and_is_then_forgotten():
    fold, results = WaveformWindows(diagnosers()), Results()
    fold.sweep(1000, results)
    empty = len(fold.snapshot())
    fold.feed([chunk(0, 1024)], results)
    fold.sweep(5000, results)
    assert not results.gaps
    for _ in range(5):
        fold.sweep(5000, results)
    assert len(results.gaps) == 1
    fold.sweep(100_000, results)
    assert len(fold.snapshot()) <= empty + 2


def test_idle_reports_a_quiet_unit_once_and_changes_no_state():
    fold, results = WaveformWindows(diagnosers()), Results()
    fold.feed([chunk(0, 1024)], Results())
    before, counts = fold.snapshot(), []
    for _ in range(3):
        fold.idle(results)
        counts.append(len(results.gaps))
    assert counts == [0, 1, 1]
    assert fold.snapshot() == before


def test_another_window_length_takes_over_from_a_snapshot():
    fold, results = WaveformWindows(diagnosers()), Results()
    chunks = quarters(0, 6)
    fold.feed(chunks[:2], results)
    fold = WaveformWindows(diagnosers(2.0), fold.snapshot())
    windows = fold.feed(chunks[2:], results) + fold.finish(results)
    assert [(second(window), window.duration_ns) for window in windows] == [
        (2, 2 * NS_PER_S),
        (4, 2 * NS_PER_S),
    ]
    assert {second(gap) for gap in results.gaps} == {0}


def test_limits_on_units_and_held_samples(monkeypatch):
    monkeypatch.setattr(waveform_windows, "MAX_UNITS", 2)
    monkeypatch.setattr(waveform_windows, "MAX_HELD_BYTES", 5000)
    fold, results = WaveformWindows(diagnosers()), Results()
    fold.feed([chunk(0, 1024, vehicle=name) for name in "ABC"], results)
    fold.sweep(0, results)
    assert [rejected.cause for rejected in results.rejected] == ["too_many_units"]
    assert len(results.gaps) == 1


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 5))))
def test_spans_behave_as_a_set(spans):
    edges, members = [], set()
    for start, length in spans:
        add_span(edges, start, start + length)
        members |= set(range(start, start + length))
    for at in range(46):
        assert covers(edges, at, at + 2) == ({at, at + 1} <= members)
