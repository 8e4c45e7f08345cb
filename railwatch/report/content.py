"""What a report on vehicles or recordings holds, and the page that it makes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from railwatch.report.charts import Chart
from railwatch.report.page import write_page

MAX_LISTED = 2000
MAX_DETAILED = 50


class Priority(IntEnum):
    NOW = 0
    SOON = 1
    WATCH = 2
    FINE = 3

    @property
    def text(self) -> str:
        return ("Act now", "Act soon", "Watch", "In order")[self]


@dataclass
class Finding:
    """One thing to say of a vehicle or recording, with the charts that show it."""

    title: str
    priority: Priority | None = None  # None for background
    action: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    charts: list[Chart] = field(default_factory=list)


@dataclass
class Entry:
    """A vehicle or a recording: a row of the overview, and a section below it."""

    name: str
    priority: Priority
    action: str
    reasons: list[str]
    state: str  # its health, or how much of a recording is faulty
    sketch: Chart  # that state over time, drawn without axes
    findings: list[Finding]
    rank: float  # orders the entries of one priority, lowest first

    @property
    def order(self) -> tuple[Priority, float]:
        return self.priority, self.rank


def write_report(
    path: Path,
    title: str,
    scope: str,
    subject: str,
    entries: Sequence[Entry],
    notes: Sequence[str] = (),
    banner: str = "",
) -> None:
    """`subject` is Vehicle or Recording."""
    ranked = sorted(entries, key=lambda entry: entry.order)
    counts = Counter(entry.priority for entry in entries)
    write_page(
        path,
        "overview.html",
        title=title,
        scope=scope,
        subject=subject,
        counts={priority: counts[priority] for priority in Priority},
        total=len(entries),
        listed=ranked[:MAX_LISTED],
        detailed=ranked[:MAX_DETAILED],
        notes=notes,
        banner=banner,
    )
