"""Decodes our own messages.

Each record gives exactly one chunk, one row or one `Rejected`, whatever its bytes. Its fate depends
on that record alone, never on the batch around it.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, compress, starmap
from math import nan
from operator import itemgetter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from railwatch.processors.decoding_payloads import (
    QuickParser,
    check_size,
    converted,
    is_plain_name,
    parse_document,
    widened,
)
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.message_limits import (
    MAX_CHANNELS,
    MAX_CHUNK_S,
    MAX_NAME_LENGTH,
    MAX_READING,
    MAX_SAMPLE,
    Refusal,
    check_name,
)
from railwatch.schemas.messages import PackedChannel, ReadingMessage, WaveformMessage
from railwatch.schemas.stream import NS_PER_MS, Chunk, ReadingBatch, Record, Rejected
from railwatch.schemas.times import EARLIEST_NS, LATEST_NS, MAX_AHEAD_NS, check_time, parse_time

MAX_UNKNOWN_CODES = 100


_Channel: Any = widened(PackedChannel, ()) | list[float] | bytes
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
                raise _wrong_key(record, chunk.vehicle)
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


def _wrong_key(record: Record, vehicle: str) -> Refusal:
    key = "has no key" if record.key is None else f"has the key {record.key[:40]!r}"
    return Refusal(
        "wrong_key",
        f"a record of vehicle {vehicle[:40]!r} {key}, so the vehicle may span partitions: "
        "key the topic by vehicle, or list it under [[sources]]",
    )


class _LooseReading(ReadingMessage, gc=False):
    values: dict[str, Any]  # under a code that we don't know, anything goes


class _Faults(dict[int, tuple[str, str]]):
    """The first fault of each row. A kept exception would keep its frames' payloads alive."""

    def note(self, row: int, refusal: Refusal) -> None:
        self.setdefault(row, (refusal.cause, refusal.detail))


class ReadingDecoder:
    """Decodes readings into one column for each of `codes`."""

    def __init__(self, codes: Sequence[str]) -> None:
        self.codes = tuple(codes)
        self.unknown_codes: set[str] = set()  # the first hundred seen
        self._known = frozenset(codes)
        self._rows_are_wider = False  # by the unknown codes that the parser has learned
        fields = {f"index_{column}": code for column, code in enumerate(codes)}
        columns: list[Any] = [(field, float | None, nan) for field in fields]
        try:
            self._row: Any = msgspec.defstruct("Values", columns, rename=fields, gc=False)
        except ValueError as error:
            raise RailwatchError(f"a profile has an index code that is unfit: {error}") from None
        self._pack_row = struct.Struct(f"{len(codes)}d").pack
        self._parser = QuickParser(ReadingMessage, values=widened(self._row, ()))

    def decode(
        self, records: Sequence[Record], check_key: bool
    ) -> tuple[ReadingBatch, list[Rejected]]:
        """With `check_key`, a record must be keyed by its vehicle."""
        faults = _Faults()
        messages = list(self._parser.parse(records))
        for row in () if all(messages) else [r for r, got in enumerate(messages) if not got]:
            try:
                messages[row] = self._parse_slowly(records[row].value)
            except Refusal as refusal:
                faults.note(row, refusal)
                messages[row] = ReadingMessage("", 0, self._row())

        vehicles = [message.vehicle for message in messages]
        drives = [message.drive or "" for message in messages]
        _check_names(vehicles, "vehicle", set(vehicles), faults)
        _check_names(drives, "drive", set(drives) - {""}, faults)
        times_ns = _times_ns([message.time for message in messages], records, faults)
        values = self._values([message.values for message in messages], faults)
        if check_key and [record.key for record in records] != list(map(str.encode, vehicles)):
            for row, record in enumerate(records):
                if record.key != vehicles[row].encode():
                    faults.note(row, _wrong_key(record, vehicles[row]))

        offsets = np.array([record.offset for record in records], np.int64)
        if faults:
            good = np.ones(len(records), bool)
            good[list(faults)] = False
            offsets, times_ns, values = offsets[good], times_ns[good], values[good]
            vehicles, drives = list(compress(vehicles, good)), list(compress(drives, good))
        rejected = [Rejected(records[row].offset, *fault) for row, fault in sorted(faults.items())]
        return ReadingBatch(offsets, vehicles, drives, times_ns, self.codes, values), rejected

    def _parse_slowly(self, payload: bytes | None) -> ReadingMessage:
        document = parse_document(check_size(payload))
        message = converted(document, _LooseReading)
        self._parser.learn(document)
        room = MAX_UNKNOWN_CODES - len(self.unknown_codes)
        if room and (new := message.values.keys() - self._known - self.unknown_codes):
            self.unknown_codes.update(code[:MAX_NAME_LENGTH] for code in sorted(new)[:room])
            if any(map(is_plain_name, new)):
                plain = set(filter(is_plain_name, self.unknown_codes)) - self._known
                self._parser.retype(values=widened(self._row, plain))
                self._rows_are_wider = True
        message.values = converted(message.values, self._row)
        return message

    def _values(self, rows: list[Any], faults: _Faults) -> np.ndarray:
        width = len(self.codes)
        cells = list(map(astuple, rows))
        if self._rows_are_wider:
            cells = list(map(itemgetter(slice(width)), cells))
        try:
            values = np.frombuffer(bytearray().join(starmap(self._pack_row, cells)))
        except struct.error:  # a null, which NumPy turns into NaN at half the speed
            values = np.fromiter(chain.from_iterable(cells), np.float64, len(rows) * width)
        values = values.reshape(len(rows), width)
        peaks = np.fmax.reduce(np.abs(values), axis=1, initial=-1.0)  # fmax skips NaN
        for row in np.flatnonzero((peaks < 0) | (peaks > MAX_READING)).tolist():
            if peaks[row] < 0:
                detail = f"no value of a known index, such as {', '.join(self.codes[:3])}"
                faults.note(row, Refusal("no_known_index", detail))
            else:
                code = self.codes[np.nanargmax(np.abs(values[row]))]
                faults.note(row, Refusal("bad_value", f"{code} is beyond ±{MAX_READING:g}"))
        return values


def _check_names(names: list[str], role: str, distinct: set[str], faults: _Faults) -> None:
    bad = {}
    for name in distinct:
        try:
            check_name(name, role)
        except Refusal as refusal:
            bad[name] = Refusal(refusal.cause, refusal.detail)
    if bad:
        for row, name in enumerate(names):
            if name in bad:
                faults.note(row, bad[name])


def _times_ns(times: list[Any], records: Sequence[Record], faults: _Faults) -> np.ndarray:
    for row in [row for row, time in enumerate(times) if type(time) is not int]:
        try:
            times[row] = parse_time(times[row])
        except Refusal as refusal:
            faults.note(row, refusal)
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
            faults.note(row, refusal)
    return times_ns
