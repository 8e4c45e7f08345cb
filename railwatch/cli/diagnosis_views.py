"""Diagnosed files, as JSON Lines and as a table."""

from collections.abc import Iterator, Sequence
from os.path import commonpath
from pathlib import Path

from msgspec.structs import asdict

from railwatch.cli.output import plain, print_table
from railwatch.replay.diagnose_files import FileDiagnosis, FileWindow
from railwatch.report.verdicts import labels_of, run_times, runs_of, severity_rank, tally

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
    runs = [(result, run) for result in results for run in runs_of(result.windows)]
    runs.sort(key=lambda item: severity_rank(item[1][0].verdict.label))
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
        labels = tally(run[0].verdict.label for _, run in hidden)
        print(plain(f"{len(hidden):,} more rows ({labels}); --json lists every window."))
    verdicts = [window.verdict for result in results for window in result.windows]
    where = f"{len(results):,} files" if several else ", ".join(results[0].recording.channels)
    labels = tally(label for v in verdicts for label in labels_of(v))
    print(plain(f"{len(verdicts):,} window{'s' * (len(verdicts) > 1)} of {where}: {labels}."))
    for remark in dict.fromkeys(remark for verdict in verdicts for remark in verdict.notes):
        print(plain(f"Note: {remark}"))


def _row(run: Sequence[FileWindow]) -> list[object]:
    """The run's extremes, and its least confidence."""

    def measured(*names: str) -> list[float]:
        values = (getattr(window.verdict, name) for window in run for name in names)
        return [value for value in values if value is not None]

    verdict = run[0].verdict
    return [
        run_times(run),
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
