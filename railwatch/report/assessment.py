"""The report on assessed tables, gathered while their windows go by."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from railwatch.replay.assess_files import FileAssessment, VehicleWindow
from railwatch.replay.assess_files_summary import VehicleSummary
from railwatch.report.content import Entry, write_report
from railwatch.report.health import health_entries
from railwatch.report.health_history import Histories
from railwatch.report.wording import counted, minute, profile_notes


class AssessmentReport:
    """For each file in turn, pass its windows through `follow`, then `add` it."""

    def __init__(self, name_files: bool) -> None:
        self._name_files = name_files  # a vehicle may be in several
        self._histories = Histories()
        self.entries: list[Entry] = []
        self._scopes: list[str] = []
        self._notes: list[str] = []

    def follow(self, windows: Iterable[VehicleWindow]) -> Iterator[VehicleWindow]:
        self._histories = Histories()
        return self._histories.follow(windows)

    def add(self, result: FileAssessment, summaries: Sequence[VehicleSummary]) -> None:
        self._notes += [f"{result.path}: {note}" for note in result.notes]
        if not summaries:
            return
        for entry in health_entries(summaries, self._histories, result.assessors):
            entry.name += f" ({result.path})" * self._name_files
            self.entries.append(entry)
        times_ns = result.readings.times_ns
        self._scopes.append(
            f"{counted(len(summaries), 'vehicle')} in {result.path}, "
            f"{minute(int(times_ns.min()))} to {minute(int(times_ns.max()))} UTC."
        )
        self._notes += profile_notes(
            result.assessors.profile(one.latest.vehicle) for one in summaries
        )

    def write(self, path: Path, failures: Sequence[str]) -> None:
        notes = [*(f"Left out: {failure}" for failure in failures), *dict.fromkeys(self._notes)]
        write_report(path, "Fleet report", " ".join(self._scopes), "Vehicle", self.entries, notes)
