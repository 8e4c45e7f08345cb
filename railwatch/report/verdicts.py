"""How verdicts are ordered, grouped and named, in the terminal and in reports alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from railwatch.schemas.diagnosis import FAULTS, NORMAL, OFF, UNKNOWN, Verdict
from railwatch.schemas.episodes import LOST_OUTPUT

if TYPE_CHECKING:
    from railwatch.replay.diagnose_files import FileWindow

_ORDER = (*FAULTS, UNKNOWN, OFF, NORMAL)


def severity_rank(label: str) -> int:
    return _ORDER.index(label) if label in _ORDER else 0  # a user's own classes are faults


def labels_of(verdict: Verdict) -> tuple[str, ...]:
    return verdict.faults or (verdict.label,)


def spoken(label: str) -> str:
    """Our own labels as words. A user's class keeps its spelling."""
    return label.replace("_", " ") if label in (*FAULTS, LOST_OUTPUT) else label


def tally(labels: Iterable[str]) -> str:
    """Such as `2 sag, 58 normal`."""
    counts = Counter(labels)
    return ", ".join(f"{counts[label]:,} {label}" for label in sorted(counts, key=severity_rank))


def runs_of(windows: Sequence["FileWindow"], by_verdict: bool = True) -> list[list["FileWindow"]]:
    """Windows that follow each other without a break and, if `by_verdict`, have one verdict."""
    runs: list[list[FileWindow]] = []
    for window in windows:
        before = runs[-1][-1] if runs else None
        if (
            before
            and abs(window.start_s - before.start_s - before.duration_s) < 1e-6
            and not (by_verdict and labels_of(before.verdict) != labels_of(window.verdict))
        ):
            runs[-1].append(window)
        else:
            runs.append([window])
    return runs


def run_times(run: Sequence["FileWindow"]) -> str:
    """From and to, in seconds from the file's start."""
    end_s = run[-1].start_s + run[-1].duration_s
    return f"{round(run[0].start_s, 3):.10g}-{round(end_s, 3):.10g}"
