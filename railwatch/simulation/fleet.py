"""A seeded fleet: its messages in the order Kafka would get them, and the faults planted in it.

Every signal is a pure function of vehicle and time. So a backlog needs no buffer, memory doesn't
grow with a run's length, and any chunk length gives the same samples.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import attrgetter

import msgspec
import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.message_limits import Refusal, check_name
from railwatch.schemas.messages import Encoding, encode_reading, encode_waveform
from railwatch.schemas.stream import KINDS, NS_PER_MS, NS_PER_S, Kind, LocalRecord, ReadingBatch
from railwatch.schemas.times import EARLIEST_NS, LATEST_NS, format_time
from railwatch.simulation.faults import UNIT, Planted, health_faults, waveform_faults
from railwatch.simulation.inverter import CHANNELS, Inverter, Samples, noise_bank
from railwatch.simulation.readings import CODES, Drives
from railwatch.simulation.timetable import Timetable, Tunnels

Integers = NDArray[np.int64]

DEFAULT_START_NS = 1_772_438_400 * NS_PER_S  # 2026-03-02 08:00 UTC

_SLAB_MESSAGES = 20_000  # ordered at a time
_FULL_SCALE_PU = 4  # of the int16 samples, over the nominal rms
_RANGES = {
    "vehicles": (1, 10_000),
    "drives": (1, 16),
    "duration_s": (1, 10 * 366 * 86_400),
    "seed": (0, 2**63),
    "faulty_share": (0, 1),
    "reading_period_s": (0.01, 86_400),
    "chunk_s": (0.005, 10),
    "sample_rate_hz": (2_000, 100_000),
}


class Message(msgspec.Struct, gc=False):
    kind: Kind
    key: bytes
    value: bytes
    timestamp: int  # when it reaches Kafka, in epoch milliseconds


@dataclass(frozen=True, kw_only=True)
class Fleet:
    """The same fields give the same bytes."""

    vehicles: int = 12
    duration_s: float = 600.0
    start_ns: int = DEFAULT_START_NS
    seed: int = 0
    faulty_share: float = 0.5  # of the vehicles; each gets one fault
    planted: Sequence[Planted] | None = None  # these faults, in place of that share
    kinds: Sequence[Kind] = KINDS
    waveform_vehicles: int | None = None  # only the first so many send waveforms
    drives: int = 1
    reading_period_s: float = 1.0
    chunk_s: float = 1.0
    sample_rate_hz: float = 4096.0
    encoding: Encoding = "int16"
    nominal_voltage_v: float = 220.0
    nominal_frequency_hz: float = 50.0
    tunnels: bool = True
    prefix: str = "T"  # of the vehicles' names
    endless: bool = False  # go on past `duration_s`, which then only places the faults

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise RailwatchError(f"a simulated fleet's {name} must be from {low:,} to {high:,}")
        if not EARLIEST_NS <= self.start_ns < LATEST_NS:
            earliest, latest = format_time(EARLIEST_NS), format_time(LATEST_NS)
            raise RailwatchError(f"a simulated fleet must start between {earliest} and {latest}")
        try:
            check_name(self.names[-1], "vehicle")
        except Refusal as refusal:
            raise RailwatchError(f"the prefix can't be used: {refusal.detail}") from None

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.prefix}{number:03}" for number in range(1, self.vehicles + 1)]

    @cached_property
    def truth(self) -> list[Planted]:
        """The planted faults, by vehicle. Small fleets get the two kinds in turn."""
        if self.planted is not None:
            return sorted(self.planted, key=attrgetter("vehicle"))
        rng = self._rng(0)
        chosen = rng.permutation(self.vehicles)
        inverters: list[str] = []
        drives: list[str] = []
        for vehicle in chosen if "readings" in self.kinds else chosen[chosen < self._inverters]:
            if len(inverters) + len(drives) >= self.faulty_share * self.vehicles:
                break
            its_turn = len(inverters) <= len(drives) or "readings" not in self.kinds
            takers = inverters if its_turn and vehicle < self._inverters else drives
            takers.append(self.names[vehicle])
        span = self.start_ns, self.duration_s
        planted = [
            *waveform_faults(rng, inverters, *span),
            *health_faults(rng, drives, self._drive_names, *span, self.reading_period_s),
        ]
        return sorted(planted, key=attrgetter("vehicle"))

    def messages(self) -> Iterator[Message]:
        """Both kinds, in order of arrival."""
        return heapq.merge(*map(self._messages, self.kinds), key=attrgetter("timestamp"))

    def records(self, kind: Kind) -> Iterator[LocalRecord]:
        """One kind, as a single partition would hold it."""
        for offset, message in enumerate(self._messages(kind)):
            yield LocalRecord(offset, message.timestamp, message.key, message.value)

    def reading_batches(self) -> Iterator[ReadingBatch]:
        """What decoding `records("readings")` gives, many times faster."""
        return (batch for batch, _ in self._readings())

    def _inverter(self, vehicle: int, fault: Planted | None) -> Inverter:
        return Inverter(
            self._rng(1, vehicle),
            self._timetable,
            vehicle,
            fault,
            self.start_ns,
            self.sample_rate_hz,
            self._noise,
            self.nominal_voltage_v,
            self.nominal_frequency_hz,
        )

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    @cached_property
    def _inverters(self) -> int:
        wanted = self.vehicles if self.waveform_vehicles is None else self.waveform_vehicles
        return min(wanted, self.vehicles) if "waveforms" in self.kinds else 0

    @cached_property
    def _drive_names(self) -> list[str]:
        return [str(number + 1) for number in range(self.drives)] if self.drives > 1 else [""]

    def _faults(self, kind: str) -> dict[int, Planted]:
        numbers = {name: number for number, name in enumerate(self.names)}
        return {numbers[fault.vehicle]: fault for fault in self.truth if fault.kind == kind}

    @cached_property
    def _timetable(self) -> Timetable:
        late_risers = np.arange(self.vehicles) % 5 == 4
        late_risers[[*self._faults("waveform"), *self._faults("health")]] = False
        return Timetable(self._rng(2), late_risers)

    @cached_property
    def _noise(self) -> Samples:
        return noise_bank(self._rng(3), self.sample_rate_hz)

    def _arrivals(
        self, count: int, period_s: float, fill_s: float
    ) -> Iterator[tuple[Integers, Integers, Integers]]:
        """Slabs of (vehicle, tick, Kafka stamp). Tick k is ready at k * period_s + fill_s."""
        everyone = np.arange(count)
        tunnels = Tunnels(self._rng(4), self.vehicles, self.duration_s)
        end_s = math.inf if self.endless else self.duration_s
        slab_s = period_s * math.ceil(_SLAB_MESSAGES / count)
        for slab in itertools.count():
            from_s, to_s = slab * slab_s, (slab + 1) * slab_s
            backlogs_s = tunnels.backlogs_s(everyone, np.full(count, from_s))
            firsts = ((from_s - backlogs_s - fill_s) // period_s - 1).clip(0).astype(np.int64)
            stop = math.ceil(min(to_s, end_s) / period_s - 1e-6)
            vehicles = np.repeat(everyone, stop - firsts)
            ticks = np.arange(len(vehicles)) + (stop - np.cumsum(stop - firsts))[vehicles]
            ready_s = ticks * period_s + fill_s
            arrivals_s = ready_s + tunnels.delays_s(vehicles, ready_s) * self.tunnels
            # What is still in a tunnel when the run ends is sent then.
            is_last = to_s >= end_s
            due = (arrivals_s >= from_s) & ((arrivals_s < to_s) | is_last)
            sent = np.flatnonzero(due & self._timetable.is_sending(vehicles, ticks * period_s))
            sent = sent[np.argsort(arrivals_s[sent], kind="stable")]
            stamps_ms = np.rint(np.minimum(arrivals_s[sent], end_s) * 1000).astype(np.int64)
            if len(sent):
                yield vehicles[sent], ticks[sent], self.start_ns // NS_PER_MS + stamps_ms
            if is_last:
                return

    def _readings(self) -> Iterator[tuple[ReadingBatch, Integers]]:
        if "readings" not in self.kinds:
            return
        faults = [
            (vehicle * self.drives + self._drive_names.index(fault.unit), fault)
            for vehicle, fault in self._faults("health").items()
        ]
        drives = Drives(
            self._rng(5), self._timetable, self.drives, faults, self.start_ns, self.duration_s
        )
        names = np.repeat(np.array(self.names, dtype=object), self.drives)
        drive_names = np.array(self._drive_names * self.vehicles, dtype=object)
        period_ns = round(self.reading_period_s * NS_PER_S)
        offset = 0
        for vehicles, ticks, stamps_ms in self._arrivals(self.vehicles, self.reading_period_s, 0):
            rows = (vehicles[:, None] * self.drives + np.arange(self.drives)).ravel()
            ticks = np.repeat(ticks, self.drives)
            batch = ReadingBatch(
                np.arange(offset, offset + len(rows)),
                names[rows].tolist(),
                drive_names[rows].tolist(),
                self.start_ns + ticks * period_ns,
                CODES,
                drives.values(rows, ticks, ticks * np.float64(self.reading_period_s)),
            )
            offset += len(rows)
            yield batch, np.repeat(stamps_ms, self.drives)

    def _messages(self, kind: Kind) -> Iterator[Message]:
        return self._reading_messages() if kind == "readings" else self._waveform_messages()

    def _reading_messages(self) -> Iterator[Message]:
        for batch, stamps_ms in self._readings():
            columns = batch.vehicles, batch.drives, batch.times_ns.tolist(), stamps_ms.tolist()
            for row, vehicle, drive, time_ns, stamp_ms in zip(batch.values, *columns, strict=True):
                values = dict(zip(CODES, row.tolist(), strict=False))
                value = encode_reading(vehicle, time_ns, values, drive)
                yield Message("readings", vehicle.encode(), value, stamp_ms)

    def _waveform_messages(self) -> Iterator[Message]:
        if not self._inverters:
            return
        faulty = self._faults("waveform")
        inverters = [self._inverter(one, faulty.get(one)) for one in range(self._inverters)]
        rate_hz, size = self.sample_rate_hz, inverters[0].block_samples
        length = round(self.chunk_s * rate_hz)
        total = math.inf if self.endless else round(self.duration_s * rate_hz)
        # Some gateways don't know the command, but lost output only shows where they do.
        knows_command = [vehicle % 3 < 2 or vehicle in faulty for vehicle in range(self.vehicles)]
        # Chunks that share a block come one after another, but a backlog comes beside live ones.
        kept = 2 if length % size else 0
        blocks: list[Callable[[int], Samples]] = [lru_cache(kept)(one.block) for one in inverters]
        for slab in self._arrivals(len(inverters), length / rate_hz, length / rate_hz):
            for vehicle, tick, stamp_ms in zip(*(part.tolist() for part in slab), strict=True):
                first, stop = tick * length, int(min((tick + 1) * length, total))
                if stop <= first:
                    continue
                parts = [
                    blocks[vehicle](number)[:, max(first - number * size, 0) : stop - number * size]
                    for number in range(first // size, (stop - 1) // size + 1)
                ]
                commanded_on = inverters[vehicle].is_commanded_on(first / rate_hz, stop / rate_hz)
                name = self.names[vehicle]
                value = encode_waveform(
                    name,
                    UNIT,
                    self.start_ns + round(first * NS_PER_S / rate_hz),
                    rate_hz,
                    CHANNELS,
                    parts[0] if len(parts) == 1 else np.hstack(parts),
                    encoding=self.encoding,
                    scale=_FULL_SCALE_PU * self.nominal_voltage_v / 32767,
                    commanded_on=commanded_on if knows_command[vehicle] else None,
                )
                yield Message("waveforms", name.encode(), value, stamp_ms)
