"""Decodes our own messages.

Each record gives exactly one chunk, one row or one `Rejected`, whatever its bytes. Its fate depends
on that record alone, never on the batch around it.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress
from math import nan
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from railwatch.processors.decoding_payloads import (
    ExactParser,
    check_size,
    converted,
    parse_document,
)
from railwatch.schemas.message_limits import (
    MAX_CHANNELS,
    MAX_CHUNK_S,
    MAX_NAME_LENGTH,
    MAX_READING,
    MAX_SAMPLE,
    Refusal,
    check_name,
)
from railwatch.schemas.messages import Channel, PackedChannel, ReadingMessage, WaveformMessage
from railwatch.schemas.stream import NS_PER_MS, Chunk, ReadingBatch, Record, Rejected
from railwatch.schemas.times import EARLIEST_NS, LATEST_NS, MAX_AHEAD_NS, check_time, parse_time

MAX_UNKNOWN_CODES = 100


class _ExactChannel(PackedChannel, forbid_unknown_fields=True, gc=False):
    pass


class _ExactWaveform(WaveformMessage, forbid_unknown_fields=True, gc=False):
    channels: Annotated[  # type: ignore[assignment]
        dict[str, _ExactChannel | list[float] | bytes],
        msgspec.Meta(min_length=1, max_length=MAX_CHANNELS),
    ]


_WAVEFORMS = ExactParser(_ExactWaveform)


def decode_chunks(records: Sequence[Record], check_key: bool) -> tuple[list[Chunk], list[Rejected]]:
    """With `check_key`, a record must be keyed by its vehicle."""
    chunks, rejected = [], []
    messages = _WAVEFORMS.parse([record.value for record in records])
    for record, exact in zip(records, messages, strict=True):
        try:
            message = exact or converted(parse_document(check_size(record.value)), WaveformMessage)
            chunk = to_chunk(message, record)
            if check_key:
                _check_key(record, chunk.vehicle)
            chunks.append(chunk)
        except Refusal as refusal:
            rejected.append(Rejected(record.offset, refusal.cause, refusal.detail))
    return chunks, rejected


def to_chunk(message: WaveformMessage, record: Record) -> Chunk:
    channels = message.channels
    names = _sorted_names(message.vehicle, message.unit, *channels)
    time_ns = message.time if type(message.time) is int else parse_time(message.time)
    check_time(time_ns, record.timestamp)

    data, scales = [], []
    for name in names:
        channel = channels[name]
        if not isinstance(channel, PackedChannel):
            break
        if channel.scale is None or channel.dtype == "float32" or len(channel.data) & 1:
            break
        data.append(channel.data)
        scales.append(channel.scale)
    all_int16 = len(data) == len(names)
    if not all_int16:
        data = [_as_float32(name, channels[name]) for name in names]

    size = len(data[0])
    for samples in data:
        if len(samples) != size:
            raise Refusal("bad_samples", "the channels differ in length")
    length = size // (2 if all_int16 else 4)
    if not length:
        raise Refusal("bad_samples", "the chunk has no samples")
    if length > MAX_CHUNK_S * message.sample_rate_hz:
        raise Refusal("too_large", f"the chunk lasts more than {MAX_CHUNK_S:g} s")
    # NaN fails the comparison too.
    if not all_int16 and not np.abs(np.frombuffer(b"".join(data), "<f4")).max() <= MAX_SAMPLE:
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
        scales if all_int16 else None,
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


def _as_float32(name: str, channel: Channel) -> bytes:
    if isinstance(channel, list):
        try:
            return struct.pack(f"<{len(channel)}f", *channel)
        except OverflowError:
            raise Refusal("bad_samples", f"a sample of {name} is beyond ±{MAX_SAMPLE:g}") from None
    if isinstance(channel, bytes):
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


def _check_key(record: Record, vehicle: str) -> None:
    if record.key != vehicle.encode():
        key = "has no key" if record.key is None else f"has the key {record.key[:40]!r}"
        raise Refusal(
            "wrong_key",
            f"a record of vehicle {vehicle[:40]!r} {key}, so the vehicle may span partitions: "
            "key the topic by vehicle, or list it under [[sources]]",
        )


class _LooseReading(ReadingMessage, gc=False):
    values: dict[str, Any]  # under a code that we don't know, anything goes


class ReadingDecoder:
    """Decodes readings into one column for each of `codes`."""

    def __init__(self, codes: Sequence[str]) -> None:
        self.codes = tuple(codes)
        self.unknown_codes: set[str] = set()  # the first hundred seen
        self._known = frozenset(codes)
        fields = {f"index_{column}": code for column, code in enumerate(codes)}
        self._row: Any = msgspec.defstruct(
            "Values",
            [(field, float | None, nan) for field in fields],
            rename=fields,
            forbid_unknown_fields=True,
            gc=False,
        )
        self._reading: Any = msgspec.defstruct(
            "Reading",
            [("values", self._row)],
            bases=(ReadingMessage,),
            forbid_unknown_fields=True,
            gc=False,
        )
        self._exact: ExactParser[Any] = ExactParser(self._reading)

    def decode(
        self, records: Sequence[Record], check_key: bool
    ) -> tuple[ReadingBatch, list[Rejected]]:
        """With `check_key`, a record must be keyed by its vehicle."""
        refusals: dict[int, Refusal] = {}  # by row; each keeps its first
        messages: list[Any] = self._exact.parse([record.value for record in records])
        for row in [row for row, message in enumerate(messages) if message is None]:
            try:
                messages[row] = self._parse_loosely(records[row].value)
            except Refusal as refusal:
                refusals[row] = refusal.with_traceback(None)
                messages[row] = self._reading("", 0, self._row())

        vehicles = [message.vehicle for message in messages]
        drives = [message.drive or "" for message in messages]
        _check_names(vehicles, "vehicle", set(vehicles), refusals)
        _check_names(drives, "drive", set(drives) - {""}, refusals)
        times_ns = _times_ns([message.time for message in messages], records, refusals)
        values = self._values([message.values for message in messages], refusals)
        if check_key and [record.key for record in records] != list(map(str.encode, vehicles)):
            for row, record in enumerate(records):
                try:
                    _check_key(record, vehicles[row])
                except Refusal as refusal:
                    refusals.setdefault(row, refusal)

        offsets = np.array([record.offset for record in records], np.int64)
        if refusals:
            good = np.ones(len(records), bool)
            good[list(refusals)] = False
            offsets, times_ns, values = offsets[good], times_ns[good], values[good]
            vehicles, drives = list(compress(vehicles, good)), list(compress(drives, good))
        rejected = [
            Rejected(records[row].offset, refusal.cause, refusal.detail)
            for row, refusal in sorted(refusals.items())
        ]
        return ReadingBatch(offsets, vehicles, drives, times_ns, self.codes, values), rejected

    def _parse_loosely(self, payload: bytes | None) -> Any:
        message = converted(parse_document(check_size(payload)), _LooseReading)
        row = converted(self._known_values(message.values), self._row)
        return self._reading(message.vehicle, message.time, row, message.drive)

    def _known_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        known = {code: value for code, value in values.items() if code in self._known}
        if len(known) < len(values):
            unknown = [code[:MAX_NAME_LENGTH] for code in values if code not in known]
            self.unknown_codes.update(unknown[: MAX_UNKNOWN_CODES - len(self.unknown_codes)])
            if not known:
                raise Refusal("no_known_index", f"no profile has {', '.join(unknown[:5])}")
        return known

    def _values(self, rows: list[Any], refusals: dict[int, Refusal]) -> np.ndarray:
        cells = chain.from_iterable(map(astuple, rows))
        shape = (len(rows), len(self.codes))
        values = np.fromiter(cells, np.float64, shape[0] * shape[1]).reshape(shape)
        peaks = np.fmax.reduce(np.abs(values), axis=1, initial=-1.0)  # fmax skips NaN
        for row in np.flatnonzero((peaks < 0) | (peaks > MAX_READING)).tolist():
            if peaks[row] < 0:
                refusal = Refusal("no_known_index", "the reading has no value of a known index")
            else:
                code = self.codes[np.nanargmax(np.abs(values[row]))]
                refusal = Refusal("bad_value", f"{code} is beyond ±{MAX_READING:g}")
            refusals.setdefault(row, refusal)
        return values


def _check_names(
    names: list[str], role: str, distinct: set[str], refusals: dict[int, Refusal]
) -> None:
    bad = {}
    for name in distinct:
        try:
            check_name(name, role)
        except Refusal as refusal:
            bad[name] = refusal
    if bad:
        for row, name in enumerate(names):
            if name in bad:
                refusals.setdefault(row, bad[name])


def _times_ns(
    times: list[Any], records: Sequence[Record], refusals: dict[int, Refusal]
) -> np.ndarray:
    for row in [row for row, time in enumerate(times) if type(time) is not int]:
        try:
            times[row] = parse_time(times[row])
        except Refusal as refusal:
            refusals.setdefault(row, refusal)
            times[row] = 0
    try:
        times_ns = np.array(times, np.int64)
    except OverflowError:
        times_ns = np.array([min(max(time, 0), LATEST_NS + 1) for time in times], np.int64)
    stamps_ms = np.array([record.timestamp or 0 for record in records], np.int64)
    # A sieve only: `check_time` has the last word.
    doubtful = (times_ns < EARLIEST_NS) | (times_ns > LATEST_NS)
    doubtful |= (times_ns - MAX_AHEAD_NS) // NS_PER_MS >= stamps_ms
    for row in np.flatnonzero(doubtful).tolist():
        try:
            check_time(times[row], records[row].timestamp)
        except Refusal as refusal:
            refusals.setdefault(row, refusal)
    return times_ns
