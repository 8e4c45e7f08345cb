"""Our own messages as they travel, and encoders for producers. Key each by its vehicle."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from railwatch.schemas.message_limits import (
    MAX_CHANNELS,
    MAX_NAME_LENGTH,
    MAX_SAMPLE_RATE_HZ,
    MAX_SCALE,
    MIN_SAMPLE_RATE_HZ,
)

Encoding = Literal["json", "int16", "float32"]

# The decoders check names once each, not once a message, so only the schema states this.
Name = Annotated[str, Meta(extra_json_schema={"minLength": 1, "maxLength": MAX_NAME_LENGTH})]
Time = Annotated[int | float | str, Meta(description="RFC 3339, or epoch nanoseconds")]


class PackedChannel(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Little-endian samples, times `scale`. With no `dtype`, a scale implies int16."""

    dtype: Literal["int16", "float32"] | None = None
    scale: Annotated[float, Meta(ge=-MAX_SCALE, le=MAX_SCALE)] | None = None
    data: bytes


Channel = PackedChannel | list[float] | bytes


class WaveformMessage(msgspec.Struct, omit_defaults=True, gc=False):
    """Consecutive samples of one unit. `time` is the first sample's. Bare bytes are float32."""

    vehicle: Name
    unit: Name
    time: Time
    sample_rate_hz: Annotated[float, Meta(ge=MIN_SAMPLE_RATE_HZ, le=MAX_SAMPLE_RATE_HZ)]
    channels: Annotated[dict[str, Channel], Meta(min_length=1, max_length=MAX_CHANNELS)]
    commanded_on: bool | None = None


class ReadingMessage(msgspec.Struct, omit_defaults=True, gc=False):
    """Any subset of a drive's indexes, by code. A null value counts as not supplied."""

    vehicle: Name
    time: Time
    values: Mapping[str, float | None]
    drive: str | None = None


def encode_waveform(
    vehicle: str,
    unit: str,
    time: int | str,
    sample_rate_hz: float,
    channels: Sequence[str],
    samples: ArrayLike,
    *,
    encoding: Encoding = "float32",
    scale: float | None = None,
    commanded_on: bool | None = None,
) -> bytes:
    """A chunk from `samples` of shape (channels, n): JSON, or MessagePack with packed channels.

    For int16, `scale` is the value of one count, and samples beyond its range are clipped as a
    converter would. Without one, the chunk's peak takes the full range.
    """
    block = np.atleast_2d(samples)
    rows: Sequence[Channel]
    if encoding == "json":
        rows = block.tolist()
    elif encoding == "float32":
        rows = [PackedChannel(dtype="float32", data=row.tobytes()) for row in block.astype("<f4")]
    else:
        if not np.isfinite(block).all():
            raise ValueError("int16 can't hold samples that are not finite")
        step = float(scale or np.abs(block).max(initial=0) / 32767 or 1)
        counts = np.rint(block / step).clip(-32768, 32767).astype("<i2")
        rows = [PackedChannel(dtype="int16", scale=step, data=row.tobytes()) for row in counts]
    named = dict(zip(channels, rows, strict=True))
    message = WaveformMessage(vehicle, unit, time, float(sample_rate_hz), named, commanded_on)
    return (msgspec.json if encoding == "json" else msgspec.msgpack).encode(message)


def encode_reading(
    vehicle: str, time: int | str, values: Mapping[str, float | None], drive: str | None = None
) -> bytes:
    """A reading as JSON. NaN becomes null."""
    return msgspec.json.encode(ReadingMessage(vehicle, time, values, drive or None), enc_hook=float)
