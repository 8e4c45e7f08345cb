import random
from collections import defaultdict, deque

import pytest

from railwatch.processors.mapping.mapped import Mapped, Outgoing
from railwatch.processors.mapping.merge import OVERHEAD_BYTES, Merger, in_vehicle_order
from railwatch.schemas.stream import LocalRecord

PARTITIONS = 4
VIEW_RECORDS = 100
HOUR = 3600


def spread(sent, place):
    """Logs of the (vehicle, event time, Kafka stamp) triples, in the order they were sent."""
    logs = [deque() for _ in range(PARTITIONS)]
    for number, (vehicle, time, stamp) in enumerate(sent):
        log = logs[place(number)]
        log.append(Mapped(LocalRecord(len(log), stamp, None, b""), [Outgoing(vehicle, time, b"")]))
    return logs


def merged(logs):
    """Each vehicle's times as they come out, for a reader that catches up in small rounds."""
    merger = Merger(range(PARTITIONS), PARTITIONS * VIEW_RECORDS * 2 * OVERHEAD_BYTES)
    times, offsets = defaultdict(list), defaultdict(list)
    while any(logs) or merger:
        for number, log in enumerate(logs):
            while log and merger.has_room(number):
                merger.add(number, [log.popleft()])
        taken = merger.take([number for number, log in enumerate(logs) if log], limit=37)
        assert taken
        for number, mapped in taken:
            offsets[number].append(mapped.record.offset)
        for message, _ in in_vehicle_order([(mapped.messages[0], None) for _, mapped in taken]):
            times[message.vehicle].append(message.time_ns)
    assert all(seen == list(range(len(seen))) for seen in offsets.values())
    return times


def fleet(stamp, shift=0):
    return [
        (vehicle, time + shift * (vehicle == "C"), stamp(time + shift * (vehicle == "C")))
        for time in range(600)
        for vehicle in "ABCDE"
    ]


SENT = {
    "stamped on arrival": fleet(lambda time: time),
    "all in one millisecond": fleet(lambda time: 1),
    "stamped by the trains, one six hours late": fleet(lambda time: time, -6 * HOUR),
    "stamped by the trains, one half an hour fast": fleet(lambda time: time, HOUR // 2),
    "stamped by the trains, one after another": sorted(fleet(lambda time: time)),
}
PLACES = {
    "in turn": lambda number: number % PARTITIONS,
    "at random": lambda number: random.Random(number).randrange(PARTITIONS),
    "in runs": lambda number: number // 30 % PARTITIONS,
    "unevenly, one idle": lambda number: (0, 0, 0, 0, 1, 1, 2)[number % 7],
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("sent", SENT)
def test_every_vehicle_keeps_its_order(sent, place):
    times = merged(spread(SENT[sent], PLACES[place]))
    assert {vehicle: len(seen) for vehicle, seen in times.items()} == dict.fromkeys("ABCDE", 600)
    assert all(seen == sorted(seen) for seen in times.values())


def test_a_fleet_that_moved_to_another_partition_is_ordered_by_kafka_timestamps():
    times = merged(spread(SENT["stamped on arrival"], lambda number: 3 - number // 750))
    assert all(seen == list(range(600)) for seen in times.values())


def test_a_lone_jump_forward_disorders_nothing_else():
    sent = list(SENT["stamped on arrival"])
    sent.insert(1000, ("A", HOUR // 2, HOUR // 2))
    times = merged(spread(sent, PLACES["at random"]))
    times["A"].remove(HOUR // 2)
    assert all(seen == list(range(600)) for seen in times.values())
