"""What a record of a source becomes."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from railwatch.schemas.messages import PackedChannel, WaveformMessage
from railwatch.schemas.stream import NS_PER_S, Chunk, Record, Rejected

MAX_FORWARDED_BYTES = 512 * 1024  # well within a broker's limit, which a compressed record may pass


class Outgoing(msgspec.Struct, gc=False):
    """One of our own messages, ready to be keyed by its vehicle."""

    vehicle: str
    time_ns: int
    value: bytes


class Mapped(msgspec.Struct, gc=False):
    """What became of a record. With neither messages nor a rejection, it was none of ours."""

    record: Record
    messages: list[Outgoing] = []
    rejected: Rejected | None = None  # the first fault; the record's sound items still go on


def packed(chunk: Chunk) -> Iterator[Outgoing]:
    """The chunk as MessagePack, in as many pieces as a broker needs."""
    width = 4 if chunk.scales is None else 2
    step = MAX_FORWARDED_BYTES // (width * len(chunk.channels))
    scales: Sequence[float | None] = chunk.scales or [None] * len(chunk.channels)
    for start in range(0, chunk.length, step):
        time_ns = chunk.time_ns + round(start * NS_PER_S / chunk.sample_rate_hz)
        channels: dict[str, Any] = {
            name: PackedChannel(scale=scale, data=data[start * width : (start + step) * width])
            for name, data, scale in zip(chunk.channels, chunk.data, scales, strict=True)
        }
        message = WaveformMessage(
            chunk.vehicle, chunk.unit, time_ns, chunk.sample_rate_hz, channels, chunk.commanded_on
        )
        yield Outgoing(chunk.vehicle, time_ns, msgspec.msgpack.encode(message))
