"""Gives each source its mapper, and passes records through them."""

from collections.abc import Sequence

from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.processors.mapping.foreign import ForeignMapper, ReadingMapper, WaveformMapper
from railwatch.processors.mapping.formats import PARSERS, Parser
from railwatch.processors.mapping.mapped import MAX_FORWARDED_BYTES, Mapped, Outgoing, packed
from railwatch.schemas.messages import encode_reading
from railwatch.schemas.sources import NATIVE, Source
from railwatch.schemas.stream import Record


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
                by_offset[chunk.offset].messages += packed(chunk)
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
