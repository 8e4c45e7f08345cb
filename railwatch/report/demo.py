"""The demo's fleet, as entries of a report: each vehicle's health with its inverter's episodes."""

from collections import defaultdict
from pathlib import Path

from railwatch.replay.assess_files_summary import summarise
from railwatch.replay.demo import Demo
from railwatch.report.content import Entry, Finding, Priority, write_report
from railwatch.report.episodes import episode_facts, episode_priority, waveform_charts
from railwatch.report.health import health_entries
from railwatch.report.health_history import Histories
from railwatch.report.verdicts import spoken
from railwatch.report.wording import minute, profile_notes
from railwatch.schemas.episodes import Episode

SIMULATED = "This data is simulated: the faults were planted, and no real vehicle is shown."


def write_demo_report(path: Path, demo: Demo) -> list[Entry]:
    """Returns the entries, worst first."""
    histories, assessors = Histories(), demo.models.assessors
    summaries = summarise(histories.follow(demo.windows))
    entries = {entry.name: entry for entry in health_entries(summaries, histories, assessors)}
    episodes = defaultdict(list)
    for transition in demo.waveforms.episodes:
        episodes[transition.id].append(transition)
    for transitions in episodes.values():
        _add_episode(entries[transitions[0].vehicle], transitions, demo)
    ranked = sorted(entries.values(), key=lambda entry: entry.order)
    readings, waveforms = demo.reading_fleet, demo.waveform_fleet
    scope = (
        f"{len(ranked)} vehicles. Readings from {minute(readings.start_ns)} to "
        f"{minute(demo.end_ns)} UTC, and waveforms of the last {waveforms.duration_s:g} s."
    )
    notes = profile_notes(map(assessors.profile, entries))
    write_report(path, "Fleet report", scope, "Vehicle", ranked, notes, SIMULATED)
    return ranked


def _add_episode(entry: Entry, transitions: list[Episode], demo: Demo) -> None:
    latest = transitions[-1]
    windows = [one for one in demo.waveforms.diagnoses if one.vehicle == latest.vehicle]
    windows.sort(key=lambda window: window.time_ns)
    charts = waveform_charts(transitions, windows, demo.unit, demo.waveform_fleet.sample_rate_hz)
    title, priority = f"inverter {latest.unit}: {spoken(latest.fault)}", episode_priority(latest)
    finding = Finding(title, priority, latest.action, episode_facts(transitions), charts)
    is_worst = priority < entry.priority
    if entry.priority == Priority.FINE:  # good readings excuse no faulty inverter
        entry.findings[0].priority, entry.findings[0].action = None, ""
    if is_worst:
        entry.priority, entry.action = priority, latest.action
    entry.findings.insert(0 if is_worst else len(entry.findings), finding)
    entry.reasons.insert(0 if is_worst else len(entry.reasons), title)
