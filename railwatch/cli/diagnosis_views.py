"""Diagnosed files, as JSON Lines and as a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonpath
from pathlib import Path

from msgspec.structs import asdict

from railwatch.cli.output import plain, print_table
from railwatch.replay.diagnose_files import FileDiagnosis, FileWindow
from railwatch.schemas.diagnosis import FAULTS, NORMAL, OFF, UNKNOWN

MAX_ROWS = 30


def diagnosis_lines(result: FileDiagnosis) -> Iterator[dict[str, object]]:
    for window in result.windows:
        yield {
            "file": str(result.recording.path),
            "start_s": window.start_s,
            "duration_s": round(window.duration_s, 9),
            **asdict(window.verdict),
            "channels": result.recording.channels,
            "model_id": result.model_id,
        }


def print_diagnoses(results: Sequence[FileDiagnosis]) -> None:
    """A row for each run of windows with one verdict, the worst first."""
    runs = [(result, run) for result in results for run in _runs(result.windows)]
    runs.sort(key=lambda item: _rank(item[1][0].verdict.label))
    several = len(results) > 1
    root = commonpath([result.recording.path.absolute().parent for result in results])
    print_table(
        ["File"] * several + ["Time, s", "Verdict", "Conf.", "Rms, pu", "Hz", "THD %", "Unb. %"],
        (
            [result.recording.path.absolute().relative_to(Path(root))] * several + _row(run)
            for result, run in runs[:MAX_ROWS]
        ),
    )
    if hidden := runs[MAX_ROWS:]:
        labels = _counted(run[0].verdict.label for _, run in hidden)
        print(plain(f"{len(hidden):,} more rows ({labels}); --json lists every window."))
    verdicts = [window.verdict for result in results for window in result.windows]
    where = f"{len(results):,} files" if several else ", ".join(results[0].recording.channels)
    labels = _counted(label for v in verdicts for label in v.faults or (v.label,))
    print(plain(f"{len(verdicts):,} window{'s' * (len(verdicts) > 1)} of {where}: {labels}."))
    for remark in dict.fromkeys(remark for verdict in verdicts for remark in verdict.notes):
        print(plain(f"Note: {remark}"))


def _rank(label: str) -> int:
    order = (*FAULTS, UNKNOWN, OFF, NORMAL)
    return order.index(label) if label in order else 0  # a user's own classes are faults


def _counted(labels: Iterable[str]) -> str:
    counts = Counter(labels)
    return ", ".join(f"{counts[label]:,} {label}" for label in sorted(counts, key=_rank))


def _runs(windows: Sequence[FileWindow]) -> list[list[FileWindow]]:
    runs: list[list[FileWindow]] = []
    for window in windows:
        if runs and _continues(runs[-1][-1], window):
            runs[-1].append(window)
        else:
            runs.append([window])
    return runs


def _continues(before: FileWindow, after: FileWindow) -> bool:
    alike = before.verdict.label == after.verdict.label
    alike &= before.verdict.faults == after.verdict.faults
    return alike and abs(after.start_s - before.start_s - before.duration_s) < 1e-6


def _row(run: Sequence[FileWindow]) -> list[object]:
    """The run's extremes, and its least confidence."""

    def measured(*names: str) -> list[float]:
        values = (getattr(window.verdict, name) for window in run for name in names)
        return [value for value in values if value is not None]

    verdict = run[0].verdict
    return [
        f"{round(run[0].start_s, 3):.10g}-{round(run[-1].start_s + run[-1].duration_s, 3):.10g}",
        ", ".join(verdict.faults) or verdict.label,
        f"{min(measured('confidence')):.2f}",
        _span(measured("rms_min_pu", "rms_max_pu"), 2),
        _span(measured("frequency_hz"), 1),
        _span(sorted(measured("thd_pct"))[-1:], 1),
        _span(sorted(measured("unbalance_pct"))[-1:], 1),
    ]


def _span(values: Sequence[float], digits: int) -> str:
    ends = (min(values), max(values)) if values else ()
    return "-".join(dict.fromkeys(f"{end:.{digits}f}" for end in ends))
