"""Waveform messages to chunks, whose samples stay packed."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np

from railwatch.processors.decoding.payloads import (
    QuickParser,
    check_size,
    converted,
    parse_document,
    widened,
    wrong_key,
)
from railwatch.schemas.message_limits import (
    MAX_CHANNELS,
    MAX_CHUNK_S,
    MAX_SAMPLE,
    Refusal,
    check_name,
)
from railwatch.schemas.messages import PackedChannel, WaveformMessage
from railwatch.schemas.stream import Chunk, Record, Rejected
from railwatch.schemas.times import check_time, parse_time

# The samples stay in the record: they are copied once, when their window is whole.
_Channel: Any = widened(PackedChannel, (), data=memoryview) | list[float] | bytes
_WAVEFORMS = QuickParser(
    WaveformMessage,
    channels=Annotated[dict[str, _Channel], msgspec.Meta(min_length=1, max_length=MAX_CHANNELS)],
)


def decode_chunks(records: Sequence[Record], check_key: bool) -> tuple[list[Chunk], list[Rejected]]:
    """With `check_key`, a record must be keyed by its vehicle."""
    chunks, rejected = [], []
    for record, message in zip(records, _WAVEFORMS.parse(records), strict=True):
        try:
            if message is None:
                document = parse_document(check_size(record.value))
                message = converted(document, WaveformMessage)
                _WAVEFORMS.learn(document)
            chunk = to_chunk(message, record)
            if check_key and record.key != chunk.vehicle.encode():
                raise wrong_key(record, chunk.vehicle)
            chunks.append(chunk)
        except Refusal as refusal:
            rejected.append(Rejected(record.offset, refusal.cause, refusal.detail))
    return chunks, rejected


def to_chunk(message: WaveformMessage, record: Record) -> Chunk:
    channels: dict[str, Any] = message.channels
    names = _sorted_names(message.vehicle, message.unit, *channels)
    time_ns = message.time if type(message.time) is int else parse_time(message.time)
    check_time(time_ns, record.timestamp)

    data: list[bytes] = []
    scales: Any = []
    try:
        length = len(channels[names[0]].data) >> 1
        for name in names:
            channel = channels[name]
            samples, scale = channel.data, channel.scale
            if scale is None or channel.dtype == "float32" or len(samples) != 2 * length:
                scales = None
                break
            data.append(samples)
            scales.append(scale)
    except AttributeError:  # an array or bare bytes
        scales = None
    if scales is None:  # not whole int16s, as many in each channel
        data = [_as_float32(name, channels[name]) for name in names]
        if len(set(map(len, data))) > 1:
            raise Refusal("bad_samples", "the channels differ in length")
        length = len(data[0]) >> 2
    if not length:
        raise Refusal("bad_samples", "the chunk has no samples")
    if length > MAX_CHUNK_S * message.sample_rate_hz:
        raise Refusal("too_large", f"the chunk lasts more than {MAX_CHUNK_S:g} s")
    if scales is None:
        sizes = np.abs(np.frombuffer(b"".join(data), "<f4"))
        # Quicker to start than `max`. It finds a NaN too, which fails the comparison.
        if not sizes.item(sizes.argmax()) <= MAX_SAMPLE:
            raise Refusal("bad_samples", f"a sample is not finite, or beyond ±{MAX_SAMPLE:g}")
    return Chunk(
        record.offset,
        message.vehicle,
        message.unit,
        time_ns,
        message.sample_rate_hz,
        names,
        length,
        data,
        scales,
        message.commanded_on,
    )


@lru_cache(maxsize=16384)
def _sorted_names(vehicle: str, unit: str, *channels: str) -> tuple[str, ...]:
    """Checks all of a chunk's names with one look-up."""
    check_name(vehicle, "vehicle")
    check_name(unit, "unit")
    for channel in channels:
        check_name(channel, "channel")
    return tuple(sorted(channels))


def _as_float32(name: str, channel: Any) -> bytes:
    if type(channel) is list:
        try:
            return struct.Struct(f"<{len(channel)}f").pack(*channel)
        except OverflowError:
            raise Refusal("bad_samples", f"a sample of {name} is beyond ±{MAX_SAMPLE:g}") from None
    if type(channel) is bytes:
        channel = PackedChannel(data=channel)
    dtype = channel.dtype or ("float32" if channel.scale is None else "int16")
    if len(channel.data) % (2 if dtype == "int16" else 4):
        raise Refusal("bad_samples", f"{name} has {len(channel.data)} bytes: not whole {dtype}s")
    if channel.scale is None:
        if dtype == "int16":
            raise Refusal("bad_samples", f"{name} is int16 and has no scale")
        return channel.data
    samples = np.frombuffer(channel.data, "<i2" if dtype == "int16" else "<f4")
    with np.errstate(over="ignore", invalid="ignore"):
        return (samples * np.float32(channel.scale)).astype("<f4").tobytes()
