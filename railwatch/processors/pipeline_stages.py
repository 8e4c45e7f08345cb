"""The two kinds of work that a pipeline does: records in, verdicts and episodes out."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.processors.episodes.tracker import EpisodeTracker
from railwatch.processors.health.windows import ReadingWindows
from railwatch.processors.models import Models
from railwatch.processors.waveforms.formats import Window
from railwatch.processors.waveforms.samples import window_samples
from railwatch.processors.waveforms.windows import WaveformWindows
from railwatch.schemas.diagnosis import Diagnosis
from railwatch.schemas.results import Results
from railwatch.schemas.stream import Record

# Windows are unpacked a few at a time, so that a backlog's samples take little memory.
BLOCK_SAMPLES = 1 << 20


class WaveformStage:
    def __init__(
        self, models: Models, episodes: EpisodeTracker, check_key: bool, snapshot: bytes | None
    ) -> None:
        self.windows = WaveformWindows(models.diagnosers, snapshot)
        self._episodes = episodes
        self._check_key = check_key

    def feed(self, records: Sequence[Record]) -> Results:
        chunks, rejected = decode_chunks(records, self._check_key)
        results = Results(rejected=rejected)
        return self._diagnose(self.windows.feed(chunks, results), results)

    def sweep(self, clock_s: int) -> Results:
        results = Results()
        return self._diagnose(self.windows.sweep(clock_s, results), results)

    def finish(self) -> Results:
        results = Results()
        return self._diagnose(self.windows.finish(results), results)

    def idle(self) -> Results:
        results = Results()
        return self._diagnose(self.windows.idle(results), results, final=False)

    def wanted_offsets(self) -> list[int]:
        return sorted(self.windows.wanted)

    def refill(self, records: Sequence[Record]) -> None:
        wanted = [record for record in records if record.offset in self.windows.wanted]
        self.windows.refill(decode_chunks(wanted, self._check_key)[0])

    def _diagnose(self, windows: list[Window], results: Results, final: bool = True) -> Results:
        first = size = 0
        for last, window in enumerate(windows, 1):
            size += window.length * len(window.format.selected)
            if size >= BLOCK_SAMPLES or last == len(windows):
                self._diagnose_block(windows[first:last], results, final)
                first, size = last, 0
        return results

    def _diagnose_block(self, block: list[Window], results: Results, final: bool) -> None:
        alike: defaultdict[tuple[Any, ...], list[int]] = defaultdict(list)
        for position, window in enumerate(block):
            known = window.format
            shape = id(known.diagnoser), known.selected, known.sample_rate_hz, window.length
            alike[shape].append(position)
        outcomes: list[Any] = [None] * len(block)
        for positions in alike.values():
            known = block[positions[0]].format
            samples = window_samples([block[at].pieces for at in positions], known.selected)
            verdicts = known.diagnoser.diagnose(samples, known.sample_rate_hz)
            for at, outcome in zip(positions, zip(verdicts, samples, strict=True), strict=True):
                outcomes[at] = outcome
        # Episodes see the windows in the order in which they completed.
        for window, (verdict, signal) in zip(block, outcomes, strict=True):
            known = window.format
            diagnosis = Diagnosis(
                known.unit.vehicle,
                known.unit.name,
                window.start_ns,
                window.duration_ns,
                verdict,
                known.diagnoser.model_id,
                window.commanded_on,
            )
            results.diagnoses.append(diagnosis)
            if final:
                results.episodes += self._episodes.observe_window(
                    diagnosis, signal, known.sample_rate_hz, known.selected_names
                )


class ReadingStage:
    def __init__(
        self, models: Models, episodes: EpisodeTracker, check_key: bool, snapshot: bytes | None
    ) -> None:
        self.windows = ReadingWindows(models.assessors, snapshot)
        self.decoder = ReadingDecoder(models.assessors.codes)
        self._episodes = episodes
        self._check_key = check_key

    def feed(self, records: Sequence[Record]) -> Results:
        batch, rejected = self.decoder.decode(records, self._check_key)
        results = self.windows.feed(batch)
        results.rejected += rejected
        return self._with_episodes(results)

    def sweep(self, clock_s: int) -> Results:
        return self._with_episodes(self.windows.sweep(clock_s))

    def finish(self) -> Results:
        return self._with_episodes(self.windows.finish())

    def idle(self) -> Results:
        return Results(assessments=self.windows.idle())

    def wanted_offsets(self) -> list[int]:
        return []  # its snapshot holds the readings themselves

    def refill(self, records: Sequence[Record]) -> None:
        pass

    def _with_episodes(self, results: Results) -> Results:
        for assessment in results.assessments:
            results.episodes += self._episodes.observe_health(assessment)
        return results
