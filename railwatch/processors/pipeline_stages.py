"""The two kinds of work that a pipeline does: records in, verdicts and episodes out."""

from collections.abc import Sequence
from typing import Any

from railwatch.processors.decoding import ReadingDecoder, decode_chunks
from railwatch.processors.episodes import EpisodeTracker
from railwatch.processors.health.windows import ReadingWindows
from railwatch.processors.models import Models
from railwatch.processors.waveform_samples import window_samples
from railwatch.processors.waveform_windows import WaveformWindows, Window
from railwatch.schemas.diagnosis import Diagnosis
from railwatch.schemas.results import Results
from railwatch.schemas.stream import Record

# Windows are unpacked a few at a time, so that their samples stay in the processor's cache.
BLOCK_SAMPLES = 1 << 18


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
        block: list[tuple[Window, int]] = []
        size = 0
        for window in windows:
            length = sum([last - first for _, first, last in window.pieces])
            block.append((window, length))
            size += length * len(window.selected)
            if size >= BLOCK_SAMPLES or window is windows[-1]:
                self._diagnose_block(block, results, final)
                block, size = [], 0
        return results

    def _diagnose_block(
        self, block: list[tuple[Window, int]], results: Results, final: bool
    ) -> None:
        alike: dict[tuple[int, tuple[int, ...], float, int], list[int]] = {}
        for position, (window, length) in enumerate(block):
            shape = id(window.diagnoser), window.selected, window.sample_rate_hz, length
            alike.setdefault(shape, []).append(position)
        outcomes: list[Any] = [None] * len(block)
        for (_, selected, sample_rate_hz, _), positions in alike.items():
            samples = window_samples([block[at][0].pieces for at in positions], selected)
            verdicts = block[positions[0]][0].diagnoser.diagnose(samples, sample_rate_hz)
            for at, verdict, signal in zip(positions, verdicts, samples, strict=True):
                outcomes[at] = verdict, signal
        # Episodes see the windows in the order in which they completed.
        for (window, _), (verdict, signal) in zip(block, outcomes, strict=True):
            diagnosis = Diagnosis(
                window.vehicle,
                window.unit,
                window.start_ns,
                window.duration_ns,
                verdict,
                window.diagnoser.model_id,
                window.commanded_on(),
            )
            results.diagnoses.append(diagnosis)
            if final:
                results.episodes += self._episodes.observe_window(
                    diagnosis, signal, window.sample_rate_hz, window.channels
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
