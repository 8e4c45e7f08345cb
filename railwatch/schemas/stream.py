"""Records as they come from Kafka, and what they decode to."""

from collections.abc import Sequence
from typing import Literal, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

Kind = Literal["waveforms", "readings"]
KINDS: tuple[Kind, ...] = ("waveforms", "readings")

NS_PER_S = 1_000_000_000
NS_PER_MS = 1_000_000


class Record(Protocol):
    """The part of a Kafka record that the pipeline reads; both clients' records fit."""

    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int:
        """Kafka's own stamp, in epoch milliseconds."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


class LocalRecord(msgspec.Struct, gc=False):
    """A record that never passed through a broker."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class Chunk(msgspec.Struct, gc=False):
    """Consecutive samples of one unit, left packed until their window is complete."""

    offset: int
    vehicle: str
    unit: str
    time_ns: int  # of the first sample
    sample_rate_hz: float
    channels: tuple[str, ...]  # sorted, since producers need not keep an order
    length: int  # samples in each channel, at least 1
    data: Sequence[bytes]  # one per channel, little-endian
    scales: Sequence[float] | None  # one per channel for int16 data; None for float32
    commanded_on: bool | None


class ReadingBatch(msgspec.Struct):
    """Readings in log order, as columns."""

    offsets: NDArray[np.int64]  # (n,)
    vehicles: Sequence[str]
    drives: Sequence[str]  # "" where the message names none
    times_ns: NDArray[np.int64]  # (n,)
    codes: tuple[str, ...]  # the columns of `values`
    values: NDArray[np.float64]  # (n, codes), NaN where not supplied


class Rejected(msgspec.Struct, frozen=True):
    """A record that was set aside."""

    offset: int
    cause: str  # one of a few fixed snake_case words, fit for counting
    detail: str
