"""Maps payloads of any shape, as a source's settings describe them.

Every message that comes out passes the native decoders, so a fault is reported against the record
that the operator's producer wrote.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan
from operator import length_hint
from typing import Any, Generic, TypeVar

import msgspec

from railwatch.processors.decoding.payloads import check_size, converted
from railwatch.processors.decoding.waveforms import to_chunk
from railwatch.processors.mapping.fields import (
    BLANKS,
    as_number,
    number_reader,
    samples_reader,
    text_reader,
)
from railwatch.processors.mapping.formats import MAX_ITEMS, Parser
from railwatch.processors.mapping.mapped import Mapped, Outgoing, packed
from railwatch.processors.mapping.paths import Item, finder, selector
from railwatch.processors.mapping.times import time_reader
from railwatch.schemas.message_limits import MAX_MESSAGE_BYTES, MAX_READING, Refusal, check_name
from railwatch.schemas.messages import WaveformMessage, encode_reading
from railwatch.schemas.sources import Number, Source, Text
from railwatch.schemas.stream import Chunk, Record, Rejected
from railwatch.schemas.times import check_time

MAX_MAPPED_SAMPLES = MAX_MESSAGE_BYTES

Part = TypeVar("Part")
Reading = tuple[tuple[str, str, int], dict[str, float]]  # (vehicle, drive, time), values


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
            values = self._by_code(table)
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

    def _by_code(self, table: Mapping[Any, Any]) -> dict[str, float]:
        try:
            return {code: float(table[code]) for code in self._codes if code in table}
        except (TypeError, ValueError, OverflowError):  # a blank, or else a fault to name
            given = [code for code in self._codes if table.get(code) not in BLANKS]
            return {code: as_number(table[code], code) for code in given}

    def _messages(self, parts: list[Reading]) -> Iterator[Outgoing]:
        """Items of one drive and time become one message, since each costs the broker a record."""
        joined: dict[tuple[str, str, int], dict[str, float]] = {}
        for identity, values in parts:
            if earlier := joined.get(identity):
                values |= {code: number for code, number in earlier.items() if not isnan(number)}
            joined[identity] = values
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
        return (message for chunk in parts for message in packed(chunk))


def _as_flag(found: Any) -> bool | None:
    try:
        return msgspec.convert(found, bool | None, strict=False)  # also 0, 1, "true" and "false"
    except ValueError:
        raise Refusal("invalid", "commanded_on is neither true nor false") from None
