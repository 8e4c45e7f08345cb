"""Assembles one partition's chunks into windows on an absolute grid of event time.

- A window ends once, as complete or as a gap, and a redelivery does not reopen it.
- A unit's windows depend on its own chunks, and on others' only through sweeps.
- Nothing depends on how records were batched.
"""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from railwatch.processors.log_clock import EXPIRY_S, EXPIRY_SWEEPS, FORGET_S
from railwatch.processors.models import Diagnosers
from railwatch.processors.waveforms.formats import Format, Window
from railwatch.processors.waveforms.intervals import covers
from railwatch.processors.waveforms.joins import (
    JITTER_NS,
    ROUNDING_NS,
    edge_tolerance_ns,
    join_at_last,
    join_exact,
    join_jittered,
    same_format,
    shows_jitter,
)
from railwatch.processors.waveforms.samples import Piece
from railwatch.processors.waveforms.state import OpenWindow, Unit, WaveformState
from railwatch.schemas.diagnosis import WaveformGap
from railwatch.schemas.message_limits import Refusal
from railwatch.schemas.results import Results
from railwatch.schemas.stream import NS_PER_S, Chunk, Rejected

# A window waits for its missing chunks until its unit has sent this much other signal.
REORDER_HORIZON_NS = 120 * NS_PER_S
MAX_UNITS = 20_000
MAX_OPEN_WINDOWS = 2_000  # of one unit
MAX_WINDOW_CHUNKS = 10_000
MAX_WINDOW_COPIES = 4  # of a window's length, in overlapping chunks
MAX_HELD_BYTES = 256 << 20


class WaveformWindows:
    """Each step appends gaps and records' fates to `results`, and returns complete windows."""

    def __init__(self, diagnosers: Diagnosers, snapshot: bytes | None = None) -> None:
        self._diagnosers = diagnosers
        self._state = (
            msgspec.msgpack.decode(snapshot, type=WaveformState) if snapshot else WaveformState()
        )
        self._units = {(unit.vehicle, unit.name): unit for unit in self._state.units}
        self._state.units = []
        self._formats: dict[tuple[str, str], Format] = {}
        self._seen_at_idle: dict[tuple[str, str], tuple[int, bool]] = {}
        # Offsets of the chunks that restored windows still lack.
        self.wanted: dict[int, list[OpenWindow]] = {}
        for unit in self._units.values():
            for window in unit.open.values():
                for offset in window.offsets:
                    self.wanted.setdefault(offset, []).append(window)

    def refill(self, chunks: Iterable[Chunk]) -> None:
        """Give restored windows their samples back; a snapshot holds only their offsets."""
        for chunk in chunks:
            # A chunk that a new model refuses stays out, and its window ends as a gap.
            with suppress(Refusal):
                self._format(chunk)
                for window in self.wanted.pop(chunk.offset, ()):
                    window.chunks[chunk.time_ns, chunk.length] = chunk

    def feed(self, chunks: Iterable[Chunk], results: Results) -> list[Window]:
        complete: list[Window] = []
        for chunk in chunks:
            try:
                if self._add(chunk, results, complete):
                    results.used += 1
                else:
                    results.duplicates += 1
            except Refusal as refusal:
                results.rejected.append(Rejected(chunk.offset, refusal.cause, refusal.detail))
        return complete

    def sweep(self, clock_s: int, results: Results) -> list[Window]:
        state = self._state
        state.sweeps += 1
        state.clock_s = clock_s
        complete: list[Window] = []
        held_bytes = 0
        for key, unit in list(self._units.items()):
            if state.sweeps - unit.fed_sweep > EXPIRY_SWEEPS:
                if unit.open and clock_s - unit.fed_s >= EXPIRY_S:
                    self._expire_all(unit, results, complete)
                if clock_s - unit.fed_s >= FORGET_S:
                    del self._units[key]
                    self._formats.pop(key, None)
            for window in unit.open.values():
                held_bytes += window.size_bytes
        if held_bytes > MAX_HELD_BYTES:
            for unit in sorted(self._units.values(), key=Unit.held_bytes, reverse=True):
                held_bytes -= unit.held_bytes()
                self._expire_all(unit, results, complete)
                if held_bytes <= MAX_HELD_BYTES:
                    break
        return complete

    def finish(self, results: Results) -> list[Window]:
        complete: list[Window] = []
        for unit in self._units.values():
            self._expire_all(unit, results, complete)
        return complete

    def idle(self, results: Results) -> list[Window]:
        """What would become of the open windows of units that have newly fallen quiet."""
        complete: list[Window] = []
        seen, self._seen_at_idle = self._seen_at_idle, {}
        for key, unit in self._units.items():
            received_ns, reported = seen.get(key, (-1, False))
            quiet = received_ns == unit.received_ns
            self._seen_at_idle[key] = (unit.received_ns, quiet)
            if quiet and not reported:
                for window in unit.open.values():
                    self._conclude(unit, window, results, complete)
        return complete

    def snapshot(self) -> bytes:
        units = [unit.without_samples() for unit in self._units.values()]
        return msgspec.msgpack.encode(msgspec.structs.replace(self._state, units=units))

    def _add(self, chunk: Chunk, results: Results, complete: list[Window]) -> bool:
        """Put the chunk in each window that it touches; False if none of them needs it."""
        known = self._format(chunk)
        unit, window_ns, time_ns = known.unit, known.window_ns, chunk.time_ns
        unit.fed_sweep, unit.fed_s = self._state.sweeps, self._state.clock_s
        if chunk.length != known.length:
            known.measure(chunk.length)
        end_ns, last_ns = time_ns + known.duration_ns, time_ns + known.last_ns
        identity = time_ns, chunk.length
        used = too_late = False
        stop_ns = (time_ns + ROUNDING_NS) // window_ns * window_ns
        while stop_ns < last_ns:
            start_ns, stop_ns = stop_ns, stop_ns + window_ns
            window = unit.open.get(start_ns)
            if window is None:
                if covers(unit.ended, start_ns, stop_ns):
                    too_late = too_late or covers(unit.gaps, start_ns, stop_ns)
                    continue
                if unit.open:
                    self._expire_overdue(unit, results, complete)
                window = unit.open[start_ns] = OpenWindow(start_ns, stop_ns, unit.received_ns)
            elif identity in window.chunks:
                continue
            elif window.stop_ns != stop_ns:  # opened under another window length
                self._expire(unit, window, results, complete)
                window = unit.open[start_ns] = OpenWindow(start_ns, stop_ns, unit.received_ns)
            window.chunks[identity] = chunk
            window.offsets.append(chunk.offset)
            window.size_bytes += len(chunk.data) * len(chunk.data[0])
            # `min` and `max` would take a fifth of this method's time.
            until_ns = end_ns if end_ns < stop_ns else stop_ns
            window.covered_ns += until_ns - (time_ns if time_ns > start_ns else start_ns)
            used = True
            if (
                len(window.offsets) > MAX_WINDOW_CHUNKS
                or window.covered_ns > MAX_WINDOW_COPIES * window_ns
            ):
                self._expire(unit, window, results, complete)
            elif window.covered_ns >= window_ns - 3 * JITTER_NS:
                self._try_to_complete(unit, window, complete)
        if used:
            unit.received_ns += known.duration_ns
        elif too_late:
            raise Refusal("too_late", "its window was already reported as a gap")
        return used

    def _format(self, chunk: Chunk) -> Format:
        """How the chunk is diagnosed. Admits its unit, or refuses it."""
        key = chunk.vehicle, chunk.unit
        known = self._formats.get(key)
        if (
            known
            and known.channels == chunk.channels
            and known.sample_rate_hz == chunk.sample_rate_hz
        ):
            return known
        if key not in self._units and len(self._units) >= MAX_UNITS:
            raise Refusal("too_many_units", f"a partition holds at most {MAX_UNITS} units")
        known = Format.of(
            chunk, self._units.get(key) or Unit(*key), self._diagnosers.for_unit(*key)
        )
        self._formats[key], self._units[key] = known, known.unit
        return known

    def _try_to_complete(self, unit: Unit, window: OpenWindow, complete: list[Window]) -> None:
        chunks = list(window.chunks.values())
        join = join_jittered if unit.jittered else join_exact
        if pieces := join(chunks, window.start_ns, window.stop_ns):
            complete.append(self._window(window, pieces))
            unit.end(window, as_gap=False)
        elif not unit.jittered and shows_jitter(chunks):
            unit.jittered = True
            for waiting in list(unit.open.values()):
                self._try_to_complete(unit, waiting, complete)

    def _expire_overdue(self, unit: Unit, results: Results, complete: list[Window]) -> None:
        while unit.open:
            oldest = next(iter(unit.open.values()))
            horizon_ns = REORDER_HORIZON_NS + oldest.stop_ns - oldest.start_ns
            in_time = unit.received_ns - oldest.opened_at_ns <= horizon_ns
            if in_time and len(unit.open) < MAX_OPEN_WINDOWS:
                return
            self._expire(unit, oldest, results, complete)

    def _expire_all(self, unit: Unit, results: Results, complete: list[Window]) -> None:
        for window in list(unit.open.values()):
            self._expire(unit, window, results, complete)

    def _expire(
        self, unit: Unit, window: OpenWindow, results: Results, complete: list[Window]
    ) -> None:
        unit.jittered = unit.jittered or shows_jitter(list(window.chunks.values()), final=True)
        before = len(complete), len(results.gaps)
        self._conclude(unit, window, results, complete)
        if before == (len(complete), len(results.gaps)):
            del unit.open[window.start_ns]
        else:
            unit.end(window, as_gap=len(results.gaps) > before[1])

    def _conclude(
        self, unit: Unit, window: OpenWindow, results: Results, complete: list[Window]
    ) -> None:
        """Report the window as it stands, changing no state."""
        window_ns = window.stop_ns - window.start_ns
        if window.covered_ns <= 2 * edge_tolerance_ns(window_ns):
            return  # the overhang of a jittered chunk, not a window that lost samples
        chunks = list(window.chunks.values())
        if pieces := join_at_last(chunks, window.start_ns, window.stop_ns, unit.jittered):
            complete.append(self._window(window, pieces))
            return
        cause = "missing_samples" if same_format(chunks) else "format_changed"
        coverage = min(window.covered_ns / window_ns, 1.0)
        results.gaps.append(
            WaveformGap(unit.vehicle, unit.name, window.start_ns, window_ns, cause, coverage)
        )

    def _window(self, window: OpenWindow, pieces: list[Piece]) -> Window:
        return Window.of(self._format(pieces[0][0]), window.start_ns, window.stop_ns, pieces)
