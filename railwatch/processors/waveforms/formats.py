"""How a unit's chunks are diagnosed, and a whole window of them."""

from typing import Self

import msgspec

from railwatch.processors.diagnosis.diagnoser import Diagnoser
from railwatch.processors.waveforms.joins import ROUNDING_NS
from railwatch.processors.waveforms.samples import Piece
from railwatch.processors.waveforms.state import Unit
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.message_limits import Refusal
from railwatch.schemas.stream import NS_PER_S, Chunk


class Format(msgspec.Struct, gc=False):
    """Holds for as long as a unit keeps its channels and rate."""

    unit: Unit
    channels: tuple[str, ...]
    sample_rate_hz: float
    diagnoser: Diagnoser
    selected: tuple[int, ...]  # the diagnosed channels' positions
    selected_names: tuple[str, ...]
    window_ns: int
    # Of the latest chunk, as the next is usually as long.
    length: int = 0
    duration_ns: int = 0
    last_ns: int = 0  # from its first sample to just past its last

    @classmethod
    def of(cls, chunk: Chunk, unit: Unit, diagnoser: Diagnoser) -> Self:
        channels, rate_hz = chunk.channels, chunk.sample_rate_hz
        try:
            selected = diagnoser.select(channels, rate_hz)
        except RailwatchError as error:
            raise Refusal("model_mismatch", str(error)) from None
        names = tuple(channels[position] for position in selected)
        window_ns = round(diagnoser.window_s * NS_PER_S)
        return cls(unit, channels, rate_hz, diagnoser, selected, names, window_ns)

    def measure(self, length: int) -> None:
        period_ns = NS_PER_S / self.sample_rate_hz
        self.length, self.duration_ns = length, round(length * period_ns)
        self.last_ns = self.duration_ns - int(period_ns) + ROUNDING_NS


class Window(msgspec.Struct, gc=False):
    """A complete window, ready to diagnose."""

    format: Format
    start_ns: int
    duration_ns: int
    pieces: list[Piece]
    length: int  # in samples
    commanded_on: bool | None  # False unless all its chunks agree

    @classmethod
    def of(cls, known: Format, start_ns: int, stop_ns: int, pieces: list[Piece]) -> Self:
        length, commanded_on = 0, pieces[0][0].commanded_on
        for chunk, first, last in pieces:
            length += last - first
            if chunk.commanded_on is not commanded_on:
                commanded_on = False
        return cls(known, start_ns, stop_ns - start_ns, pieces, length, commanded_on)
