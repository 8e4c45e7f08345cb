"""Merges partitions into one stream in which each vehicle keeps its own order.

- A partition's records leave in offset order, so one offset a partition says what is done.
- Nothing leaves unless every partition that has more to read has a stretch of it in view. One that
  is read to its end holds nothing back.
- Next is the head with the oldest Kafka timestamp, unless another partition shows an earlier record
  of its vehicle. Timestamps alone won't do: many records share one, and some producers stamp with
  the train's clock, which may be hours behind.
"""

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from railwatch.processors.mapping.mapped import Mapped, Outgoing

Partition = TypeVar("Partition", bound=Hashable)
Origin = TypeVar("Origin")

VIEW_BYTES = 48 * 1024 * 1024  # shared by all partitions
MAX_PARTITION_VIEW_BYTES = 8 * 1024 * 1024
OVERHEAD_BYTES = 600  # of the Python objects around a record or a message


def _weight(mapped: Mapped) -> int:
    payloads = [mapped.record.value or b"", *(message.value for message in mapped.messages)]
    return sum(map(len, payloads)) + OVERHEAD_BYTES * len(payloads)


class Merger(Generic[Partition]):
    def __init__(self, partitions: Sequence[Partition], view_bytes: int = VIEW_BYTES) -> None:
        self._partitions = partitions
        self._numbers = {partition: number for number, partition in enumerate(partitions)}
        self._view_bytes = min(view_bytes // max(len(partitions), 1), MAX_PARTITION_VIEW_BYTES)
        self._queues: list[deque[tuple[Mapped, int]]] = [deque() for _ in partitions]
        self._weights = [0] * len(partitions)
        # For each vehicle, the event times that wait in each partition.
        self._waiting: dict[str, dict[int, deque[int]]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._queues))

    def has_room(self, partition: Partition) -> bool:
        return self._weights[self._numbers[partition]] < self._view_bytes

    def first_offset(self, partition: Partition) -> int | None:
        queue = self._queues[self._numbers[partition]]
        return queue[0][0].record.offset if queue else None

    def add(self, partition: Partition, batch: Iterable[Mapped]) -> None:
        number = self._numbers[partition]
        for mapped in batch:
            weight = _weight(mapped)
            self._queues[number].append((mapped, weight))
            self._weights[number] += weight
            for message in mapped.messages:
                places = self._waiting.setdefault(message.vehicle, {})
                places.setdefault(number, deque()).append(message.time_ns)

    def take(self, lagging: Collection[Partition], limit: int) -> list[tuple[Partition, Mapped]]:
        """Up to `limit` records. Each `lagging` partition, which has more to read, must be full."""
        behind = {self._numbers[partition] for partition in lagging}
        heads = sorted(self._head(number) for number, queue in enumerate(self._queues) if queue)
        taken: list[tuple[Partition, Mapped]] = []
        while heads and len(taken) < limit:
            # Where the heads wait for each other, the producers themselves were out of order.
            place = next((i for i, (_, number) in enumerate(heads) if self._is_due(number)), 0)
            _, number = heads.pop(place)
            taken.append((self._partitions[number], self._pop(number)))
            if number in behind and self._weights[number] <= self._view_bytes // 2:
                break
            if self._queues[number]:
                insort(heads, self._head(number))
        return taken

    def _head(self, number: int) -> tuple[int, int]:
        return self._queues[number][0][0].record.timestamp or 0, number

    def _is_due(self, number: int) -> bool:
        messages = self._queues[number][0][0].messages
        if not messages:
            return True
        places = self._waiting[messages[0].vehicle]
        if len(places) == 1:
            return True
        own_ns = _next_ns(places[number])
        return all(own_ns <= _next_ns(times) for times in places.values())

    def _pop(self, number: int) -> Mapped:
        mapped, weight = self._queues[number].popleft()
        self._weights[number] -= weight
        for message in mapped.messages:
            places = self._waiting[message.vehicle]
            places[number].popleft()
            if not places[number]:
                del places[number]
                if not places:
                    del self._waiting[message.vehicle]
        return mapped


def _next_ns(times_ns: deque[int]) -> int:
    """The earlier of the next two, so that a lone jump forward doesn't stall its partition."""
    return times_ns[0] if len(times_ns) == 1 else min(times_ns[0], times_ns[1])


def in_vehicle_order(messages: Sequence[tuple[Outgoing, Origin]]) -> list[tuple[Outgoing, Origin]]:
    """Each vehicle's messages by event time, in the places that the vehicle had."""
    by_vehicle: dict[str, deque[tuple[Outgoing, Origin]]] = defaultdict(deque)
    for entry in sorted(messages, key=lambda entry: entry[0].time_ns):
        by_vehicle[entry[0].vehicle].append(entry)
    return [by_vehicle[message.vehicle].popleft() for message, _ in messages]
