"""A recording, whatever file it came from. Its samples stay on disk until they are asked for."""

import math
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.errors import RailwatchError

SPOOL_MEMORY_BYTES = 32 << 20


@dataclass(frozen=True)
class Stretch:
    """Samples `start` to `stop`, evenly spaced, with no hole in time."""

    start: int
    stop: int
    start_s: float  # from the file's first sample
    sample_rate_hz: float

    @property
    def end_s(self) -> float:
        return self.start_s + (self.stop - self.start) / self.sample_rate_hz


@dataclass(frozen=True)
class Recording:
    path: Path
    channels: tuple[str, ...]
    units: tuple[str, ...]  # "" where the file states none
    columns: tuple[int, ...]  # each channel's place in what `rows` returns
    rows: Callable[[int, int], NDArray]  # samples start to stop, as (samples, columns)
    stretches: tuple[Stretch, ...]
    line_frequency_hz: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def sample_rate_hz(self) -> float:
        return self.stretches[0].sample_rate_hz

    @property
    def length(self) -> int:
        return self.stretches[-1].stop

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """These samples as (channels, samples), NaN where one is missing."""
        return np.ascontiguousarray(self.rows(start, stop).T[list(self.columns)], np.float32)

    @cached_property
    def samples(self) -> NDArray[np.float32]:
        """The whole recording as (channels, samples). Refused unless it is one unbroken signal."""
        if len(self.stretches) > 1:
            raise RailwatchError(
                f"{self.path}: its time jumps or its rate changes after "
                f"{self.stretches[0].end_s:g} s; save each part as a file of its own"
            )
        samples = self.read(0, self.length)
        if not np.isfinite(samples).all():
            sample, channel = np.argwhere(~np.isfinite(samples.T))[0]
            raise RailwatchError(
                f"{self.path}: sample {sample + 1} of {self.channels[channel]!r} is missing"
            )
        return samples

    def with_channels(self, names: Sequence[str]) -> "Recording":
        """Only these, each given by its name in any case or by its number from 1."""
        chosen = [self._position(name.strip()) for name in names]
        if len(set(chosen)) < len(chosen):
            raise RailwatchError("--channels names a channel twice")
        return replace(
            self,
            channels=tuple(self.channels[i] for i in chosen),
            units=tuple(self.units[i] for i in chosen),
            columns=tuple(self.columns[i] for i in chosen),
        )

    def at_rate(self, sample_rate_hz: float) -> "Recording":
        ratio = sample_rate_hz / self.sample_rate_hz
        stretches = tuple(
            Stretch(s.start, s.stop, s.start_s / ratio, s.sample_rate_hz * ratio)
            if s.sample_rate_hz != self.sample_rate_hz
            else Stretch(s.start, s.stop, s.start_s / ratio, sample_rate_hz)
            for s in self.stretches
        )
        notes = self.notes
        if not math.isclose(ratio, 1, rel_tol=1e-3):
            notes += (f"--sample-rate overrules the file's own {self.sample_rate_hz:g} Hz",)
        return replace(self, stretches=stretches, notes=notes)

    def _position(self, name: str) -> int:
        if name in self.channels:
            return self.channels.index(name)
        folded = ["".join(channel.casefold().split()) for channel in self.channels]
        if folded.count(wanted := "".join(name.casefold().split())) == 1:
            return folded.index(wanted)
        if name.isdecimal() and 1 <= int(name) <= len(self.channels):
            return int(name) - 1
        raise RailwatchError(
            f"--channels: there is no channel {name!r}; the file has {', '.join(self.channels)}"
        )


def channel_names(stated: Sequence[str]) -> tuple[str, ...]:
    """A name of its own for each channel: ch1, ch2... where it has none, numbered where shared."""
    seen: Counter[str] = Counter()
    names = []
    for number, name in enumerate(stated, 1):
        name = name or f"ch{number}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return tuple(names)


class Spool:
    """Rows of decoded numbers: in memory while they are few, else in a temporary file."""

    def __init__(self, width: int, dtype: type = np.float32) -> None:
        self.length = 0
        self._row = np.dtype((dtype, (width,)))
        self._file = SpooledTemporaryFile(SPOOL_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: NDArray) -> None:
        self._file.seek(self.length * self._row.itemsize)
        with np.errstate(over="ignore"):  # infinite then, and so missing
            self._file.write(rows.astype(self._row.base).tobytes())
        self.length += len(rows)

    def rows(self, start: int, stop: int) -> NDArray:
        self._file.seek(start * self._row.itemsize)
        return np.frombuffer(self._file.read((stop - start) * self._row.itemsize), self._row)
