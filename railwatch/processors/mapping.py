"""Translates the records of an operator's topics to our own messages.

Every message that comes out passes the native decoders, so a fault is reported against the record
that the operator's producer wrote.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan
from operator import length_hint
from typing import Any, Generic, TypeVar

import msgspec

from railwatch.processors.decoding import ReadingDecoder, decode_chunks, to_chunk
from railwatch.processors.decoding_payloads import check_size, converted
from railwatch.processors.mapping_fields import (
    Item,
    as_number,
    finder,
    number_reader,
    samples_reader,
    selector,
    text_reader,
    time_reader,
)
from railwatch.processors.mapping_formats import MAX_ITEMS, PARSERS, Parser
from railwatch.schemas.message_limits import MAX_MESSAGE_BYTES, MAX_READING, Refusal, check_name
from railwatch.schemas.messages import PackedChannel, WaveformMessage, encode_reading
from railwatch.schemas.sources import NATIVE, Number, Source, Text
from railwatch.schemas.stream import NS_PER_S, Chunk, Record, Rejected
from railwatch.schemas.times import check_time

MAX_FORWARDED_BYTES = 512 * 1024  # well within a broker's limit, which a compressed record may pass
MAX_MAPPED_SAMPLES = MAX_MESSAGE_BYTES

Part = TypeVar("Part")
Reading = tuple[tuple[str, str, int], dict[str, float]]  # (vehicle, drive, time), values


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


class NativeMapper:
    """Our own messages on a topic that is keyed by anything: only their key changes."""

    def __init__(self, source: Source, codes: Sequence[str]) -> None:
        self._readings = ReadingDecoder(codes) if source.kind == "readings" else None

    def fill(self, topic: str, batch: Sequence[Mapped]) -> None:
        records = [mapped.record for mapped in batch]
        by_offset = {mapped.record.offset: mapped for mapped in batch}
        if self._readings is None:
            chunks, rejected = decode_chunks(records, check_key=False)
            for chunk in chunks:
                by_offset[chunk.offset].messages += _packed(chunk)
        else:
            rows, rejected = self._readings.decode(records, check_key=False)
            for row, offset in enumerate(rows.offsets.tolist()):
                vehicle, time_ns = rows.vehicles[row], int(rows.times_ns[row])
                value = by_offset[offset].record.value or b""
                if len(value) > MAX_FORWARDED_BYTES:
                    values = dict(zip(rows.codes, rows.values[row], strict=True))
                    value = encode_reading(vehicle, time_ns, values, rows.drives[row])
                by_offset[offset].messages.append(Outgoing(vehicle, time_ns, value))
        for rejection in rejected:
            by_offset[rejection.offset].rejected = rejection


def _packed(chunk: Chunk) -> Iterator[Outgoing]:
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


class ForeignMapper(ABC, Generic[Part]):
    """What both kinds share: a record is parsed and split into items, each mapped alone."""

    def __init__(self, source: Source, parse: Parser) -> None:
        self._parse = parse
        self._telegraf = source.format == "telegraf"
        self._tags, self._fields = ("tags.", "fields.") if self._telegraf else ("", "")
        self._each_path = source.each
        self._each = finder(source.each) if source.each else None
        self._selects = selector([source.where]) if source.where else bool
        self._vehicle = text_reader(source.vehicle or Text(path=self._tags + "vehicle"), "vehicle")
        time = source.time or ("timestamp" if self._telegraf else "time")
        self._time_ns = time_reader(source, time, required=bool(source.time) or not self._telegraf)

    def fill(self, topic: str, batch: Sequence[Mapped]) -> None:
        for mapped in batch:
            try:
                items = self._items(topic, mapped.record)
            except Refusal as refusal:
                _reject(mapped, refusal)
                continue
            # Items can share what lies at the record's root, so their sum needs a limit.
            parts, samples = [], 0
            for item in items:
                try:
                    if self._selects(item):
                        parts += self._translate(item)
                except Refusal as refusal:
                    _reject(mapped, refusal)
                samples += item.samples
                if samples > MAX_MAPPED_SAMPLES:
                    _reject(mapped, Refusal("too_large", f"over {MAX_MAPPED_SAMPLES} samples"))
                    break
            mapped.messages += self._messages(parts)

    def _items(self, topic: str, record: Record) -> list[Item]:
        root = self._parse(check_size(record.value))
        nodes = self._each(Item(root, root, topic, record)) if self._each else root
        if self._each and not isinstance(nodes, list):
            if not self._selects(Item(root, root, topic, record)):
                return []
            raise Refusal("invalid", f"no array at {self._each_path}")
        if not isinstance(nodes, list):
            return [Item(nodes, root, topic, record)]
        if len(nodes) > MAX_ITEMS:
            raise Refusal("too_large", f"{len(nodes)} items; the limit is {MAX_ITEMS}")
        return [Item(node, root, topic, record) for node in nodes]

    @abstractmethod
    def _translate(self, item: Item) -> list[Part]: ...

    @abstractmethod
    def _messages(self, parts: list[Part]) -> Iterable[Outgoing]: ...


def _reject(mapped: Mapped, refusal: Refusal) -> None:
    if mapped.rejected is None:
        mapped.rejected = Rejected(mapped.record.offset, refusal.cause, refusal.detail)


class ReadingMapper(ForeignMapper[Reading]):
    def __init__(self, source: Source, parse: Parser, codes: Sequence[str]) -> None:
        super().__init__(source, parse)
        self._codes = tuple(codes)
        drive = source.drive or Text(path=self._tags + "drive")
        self._drive = text_reader(drive, "drive", required=False)
        self._values = [(code, number_reader(spec, code)) for code, spec in source.values.items()]
        self._applicable = selector([spec.where for spec in source.values.values()])
        usual = None if source.values else "fields" if self._telegraf else "values"
        table = source.values_from or usual
        self._table = finder(table) if table else None

    def _translate(self, item: Item) -> list[Reading]:
        values, expected = {}, self._table is not None
        if self._table and isinstance(table := self._table(item), Mapping):
            for code in self._codes:
                if (found := table.get(code)) is not None:
                    values[code] = as_number(found, code)
        for position in self._applicable(item):
            (code, read), expected = self._values[position], True
            if (number := read(item)) is not None:
                values[code] = number
        if all(map(isnan, values.values())):
            # Telegraf puts every measurement of a host on one topic.
            if not expected or (self._telegraf and _is_metric(item.node)):
                return []
            raise Refusal("no_known_index", "the record has no value where the source looks")
        for code, number in values.items():
            if abs(number) > MAX_READING:
                raise Refusal("bad_value", f"{code} is beyond ±{MAX_READING:g}")
        vehicle, drive, time_ns = self._vehicle(item), self._drive(item), self._time_ns(item)
        check_name(vehicle, "vehicle")
        if drive:
            check_name(drive, "drive")
        check_time(time_ns, item.record.timestamp)
        return [((vehicle, drive, time_ns), values)]

    def _messages(self, parts: list[Reading]) -> Iterator[Outgoing]:
        """Items of one drive and time become one message, since each costs the broker a record."""
        joined: dict[tuple[str, str, int], dict[str, float]] = {}
        for identity, values in parts:
            joined[identity] = values | joined.get(identity, {})
        for (vehicle, drive, time_ns), values in joined.items():
            yield Outgoing(vehicle, time_ns, encode_reading(vehicle, time_ns, values, drive))


def _is_metric(node: Any) -> bool:
    return isinstance(node, dict) and isinstance(node.get("fields"), dict)


class WaveformMapper(ForeignMapper[Chunk]):
    def __init__(self, source: Source, parse: Parser) -> None:
        super().__init__(source, parse)
        self._unit = text_reader(source.unit or Text(path=self._tags + "unit"), "unit")
        rate = source.sample_rate_hz or Number(path=self._fields + "sample_rate_hz")
        self._sample_rate_hz = number_reader(rate, "sample_rate_hz")
        self._commanded_on = finder(source.commanded_on or self._fields + "commanded_on")
        self._channels = {
            name: samples_reader(spec, name) for name, spec in source.channels.items()
        }
        table = source.channels_from or (None if source.channels else self._fields + "channels")
        self._table = finder(table) if table else None

    def _translate(self, item: Item) -> list[Chunk]:
        table = self._table(item) if self._table else None
        channels = dict(table) if isinstance(table, Mapping) else {}
        for channel in channels.values():
            item.samples += 1 + length_hint(
                channel.get("data") if type(channel) is dict else channel
            )
        channels |= {name: read(item) for name, read in self._channels.items()}
        fields = {
            "vehicle": self._vehicle(item),
            "unit": self._unit(item),
            "time": self._time_ns(item),
            "sample_rate_hz": self._sample_rate_hz(item),
            "channels": channels,
            "commanded_on": _as_flag(self._commanded_on(item)),
        }
        return [to_chunk(converted(fields, WaveformMessage), item.record)]

    def _messages(self, parts: list[Chunk]) -> Iterator[Outgoing]:
        return (message for chunk in parts for message in _packed(chunk))


def _as_flag(found: Any) -> bool | None:
    try:
        return msgspec.convert(found, bool | None, strict=False)  # also 0, 1, "true" and "false"
    except ValueError:
        raise Refusal("invalid", "commanded_on is neither true nor false") from None


Mapper = NativeMapper | ForeignMapper


def make_mapper(source: Source, codes: Sequence[str], parse: Parser | None = None) -> Mapper:
    """`parse` is an installed decoder, for a format that is not built in."""
    if source.format == NATIVE:
        return NativeMapper(source, codes)
    parse = parse or PARSERS[source.format]
    if source.kind == "readings":
        return ReadingMapper(source, parse, codes)
    return WaveformMapper(source, parse)


def map_records(mappers: Sequence[Mapper], topic: str, records: Sequence[Record]) -> list[Mapped]:
    """Passes records of one partition through every source that reads their topic."""
    batch = [Mapped(record) for record in records]
    for mapper in mappers:
        mapper.fill(topic, batch)
    return batch
