"""What the waveform fold remembers. These are also its snapshot's format."""

import msgspec
from msgspec.structs import replace

from railwatch.processors.waveforms.intervals import add_span
from railwatch.schemas.stream import Chunk


class OpenWindow(msgspec.Struct, array_like=True, gc=False):
    start_ns: int
    stop_ns: int
    opened_at_ns: int  # the unit's `received_ns` at the time
    covered_ns: int = 0
    size_bytes: int = 0
    offsets: list[int] = []
    chunks: dict[tuple[int, int], Chunk] = {}  # by stamp and length, in log order


class Unit(msgspec.Struct, array_like=True, gc=False):
    vehicle: str
    name: str
    received_ns: int = 0  # the length of all its signal so far: a clock of its own
    jittered: bool = False
    fed_sweep: int = 0
    fed_s: int = 0
    open: dict[int, OpenWindow] = {}  # by start, in order of opening
    ended: list[int] = []  # spans, as in `intervals`
    gaps: list[int] = []  # those of them that ended as gaps

    def end(self, window: OpenWindow, as_gap: bool) -> None:
        del self.open[window.start_ns]
        add_span(self.ended, window.start_ns, window.stop_ns)
        if as_gap:
            add_span(self.gaps, window.start_ns, window.stop_ns)

    def held_bytes(self) -> int:
        return sum(window.size_bytes for window in self.open.values())

    def without_samples(self) -> "Unit":
        windows = {start: replace(window, chunks={}) for start, window in self.open.items()}
        return replace(self, open=windows)


class WaveformState(msgspec.Struct):
    sweeps: int = 0
    clock_s: int = 0
    units: list[Unit] = []
