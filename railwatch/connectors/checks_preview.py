"""What the worker would make of a topic's records, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isnan
from typing import Literal

import msgspec

from railwatch.connectors.checks_scale import (
    channel_rms,
    doubts_about_readings,
    doubts_about_waveforms,
)
from railwatch.connectors.dead_letters import excerpt
from railwatch.connectors.profiles import load_assessors
from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.processors.mapping.mapped import Mapped
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Chunk, Kind, LocalRecord, ReadingBatch, Record, Rejected
from railwatch.schemas.times import format_time


class Finding(msgspec.Struct, frozen=True):
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    examples: Sequence[str] = ()


class Preview:
    """A topic's records, each as one line that says what the worker would make of it."""

    def __init__(self, settings: Settings, kind: Kind) -> None:
        self._diagnosis = settings.diagnosis
        self._assessors = load_assessors(settings.health)
        self._readings = ReadingDecoder(self._assessors.codes)
        self._chunks: list[Chunk] = []
        self._rows: list[ReadingBatch] = []
        self._shown: dict[str, list[str]] = {"decoded": [], "rejected": [], "skipped": []}
        self._kind = kind
        self._causes: Counter[str] = Counter()

    def add_mapped(self, mapped: Mapped) -> None:
        record = mapped.record
        if mapped.rejected:
            self._add_rejected(record, mapped.rejected)
        elif mapped.messages:
            value = mapped.messages[0].value
            self.add_native(LocalRecord(record.offset, record.timestamp, None, value), False)
        else:
            self._shown["skipped"].append(f"skipped: {excerpt(record.value or b'')}")

    def _add_rejected(self, record: Record, rejected: Rejected) -> None:
        self._causes[rejected.cause] += 1
        self._shown["rejected"].append(
            f"rejected, {rejected.cause}: {rejected.detail}: {excerpt(record.value or b'')}"
        )

    def add_native(self, record: Record, check_key: bool) -> None:
        if self._kind == "waveforms":
            chunks, rejected = decode_chunks([record], check_key)
            self._chunks += chunks
            lines = [
                f"{chunk.vehicle} {chunk.unit} {format_time(chunk.time_ns)} {chunk.length} samples "
                f"at {chunk.sample_rate_hz:g} Hz, rms "
                + ", ".join(
                    f"{c}={channel_rms(chunk, n):.4g}" for n, c in enumerate(chunk.channels)
                )
                for chunk in chunks
            ]
        else:
            rows, rejected = self._readings.decode([record], check_key)
            self._rows.append(rows)
            lines = [
                " ".join(
                    [vehicle, *[drive] * bool(drive), format_time(int(time_ns))]
                    + [f"{c}={v:g}" for c, v in zip(rows.codes, row, strict=True) if not isnan(v)]
                )
                for vehicle, drive, time_ns, row in zip(
                    rows.vehicles, rows.drives, rows.times_ns, rows.values, strict=True
                )
            ]
        self._shown["decoded"] += lines
        for rejection in rejected:
            self._add_rejected(record, rejection)

    def doubts(self) -> Iterator[str]:
        """What is odd about the records that decode."""
        if unknown := sorted(self._readings.unknown_codes):
            yield f"no profile has these codes: {', '.join(unknown)}"
        yield from doubts_about_readings(self._rows, self._assessors)
        yield from doubts_about_waveforms(self._chunks, self._diagnosis)

    def finding(self, topic: str, about: str, examples: int) -> Finding:
        decoded, rejected, skipped = map(len, self._shown.values())
        total = decoded + rejected + skipped
        if not total:
            return Finding(topic, "warning", f"{about}; no records to try")
        detail = f"{about}; of the last {total} records {decoded} decode"
        detail += f", {skipped} hold no {self._kind}" * bool(skipped)
        detail += "".join(f", {n} rejected as {cause}" for cause, n in self._causes.most_common())
        kinds = ["decoded", "rejected"] if decoded else ["rejected", "skipped"]
        lines = [line for name in kinds for line in self._shown[name][::-1][:examples]]
        if decoded <= rejected:
            return Finding(topic, "failed", detail, lines)
        return Finding(topic, "warning" if rejected else "ok", detail, lines)
