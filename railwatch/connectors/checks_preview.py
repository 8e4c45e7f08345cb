"""What the worker would make of a topic's records, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isnan
from typing import Literal

import msgspec
import numpy as np

from railwatch.connectors.dead_letters import excerpt
from railwatch.processors.decoding import ReadingDecoder, decode_chunks
from railwatch.processors.mapping.mapped import Mapped
from railwatch.schemas.stream import Chunk, Kind, LocalRecord, Record, Rejected
from railwatch.schemas.times import format_time


class Finding(msgspec.Struct, frozen=True):
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    examples: Sequence[str] = ()


class Preview:
    """A topic's records, each as one line that says what the worker would make of it."""

    def __init__(self, kind: Kind, codes: Sequence[str]) -> None:
        self._readings = ReadingDecoder(codes)
        self._shown: dict[str, list[str]] = {"decoded": [], "rejected": [], "skipped": []}
        self._kind = kind
        self._causes: Counter[str] = Counter()

    @property
    def unknown_codes(self) -> list[str]:
        return sorted(self._readings.unknown_codes)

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
            lines = [
                f"{chunk.vehicle} {chunk.unit} {format_time(chunk.time_ns)} {chunk.length} samples "
                f"at {chunk.sample_rate_hz:g} Hz, rms "
                + ", ".join(f"{name}={rms:.4g}" for name, rms in _channel_rms(chunk))
                for chunk in chunks
            ]
        else:
            rows, rejected = self._readings.decode([record], check_key)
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


def _channel_rms(chunk: Chunk) -> Iterator[tuple[str, float]]:
    for row, name in enumerate(chunk.channels):
        samples = np.frombuffer(chunk.data[row], "<i2" if chunk.scales else "<f4").astype(float)
        yield name, np.sqrt(np.mean(samples**2)) * (abs(chunk.scales[row]) if chunk.scales else 1)
