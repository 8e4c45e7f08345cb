"""CPU time to decode or map one record, for native, JSON and mapped payloads.

    python -m benchmarks.decoding [--stack build/stack]

With a running stack it also times a forwarder that catches up through the real broker.
"""

import argparse
import json
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec

from deploy.provision import fresh_settings, remove
from deploy.stack import Stack
from railwatch.connectors.tuning import tune_process
from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.processors.mapping.mappers import make_mapper, map_records
from railwatch.schemas.sources import Source
from railwatch.schemas.stream import LocalRecord
from railwatch.schemas.times import format_time
from railwatch.simulation.fleet import Fleet
from railwatch.simulation.readings import CODES
from tests.servers import changed
from tests.sources.broker import forwarding, keyed_topic, produce
from tests.sources.styles import SOURCES, STYLES

REPEATS = 9
SMALL_BATCH = 10
FORWARDED_RECORDS = 50_000

Job = tuple[str, Callable[[Sequence[LocalRecord]], object], list[LocalRecord]]


def cpu_us(job: Callable[[Sequence[LocalRecord]], object], records: list, size: int) -> float:
    """The best of several runs, per record."""
    batches = [records[start : start + size] for start in range(0, len(records), size)]
    times_s = []
    for _ in range(REPEATS):
        began_s = time.process_time()
        for batch in batches:
            job(batch)
        times_s.append(time.process_time() - began_s)
    return min(times_s) / len(records) * 1e6


def waveforms(encoding: str, chunk_s: float = 0.25) -> list[LocalRecord]:
    fleet = Fleet(vehicles=50, duration_s=max(1, 4 * chunk_s), chunk_s=chunk_s, encoding=encoding)
    return list(fleet.records("waveforms"))[:200]


def rewritten(records: list[LocalRecord], change: Callable[[dict], dict]) -> list[LocalRecord]:
    return [
        msgspec.structs.replace(r, value=msgspec.json.encode(change(json.loads(r.value))))
        for r in records
    ]


def native_jobs(readings: list[LocalRecord]) -> Iterator[Job]:
    chunks = partial(decode_chunks, check_key=True)
    yield "chunk, 3 x 1,024 int16", chunks, waveforms("int16")
    yield "chunk, 3 x 41 int16", chunks, waveforms("int16", 0.01)
    yield "chunk, 3 x 1,024 float32", chunks, waveforms("float32")
    as_json = waveforms("json")
    yield "chunk, 3 x 1,024 JSON", chunks, as_json
    yield "  msgspec alone", lambda batch: all(msgspec.json.decode(r.value) for r in batch), as_json
    variants = {
        "reading, 16 indexes": lambda m: m,
        "reading, RFC 3339 time": lambda m: m | {"time": format_time(m["time"])},
        "reading, extra fields": lambda m: m | {"seq": 1, "values": m["values"] | {"mode": "run"}},
    }
    for name, change in variants.items():
        yield (
            name,
            partial(ReadingDecoder(CODES).decode, check_key=True),
            rewritten(readings, change),
        )


def mapped_jobs(readings: list[LocalRecord]) -> Iterator[Job]:
    packed = waveforms("int16")[:50]
    for kind, records in (("readings", readings), ("waveforms", packed)):
        mapper = make_mapper(Source(kind=kind, topics=("t",)), CODES)
        yield f"rekeyed, {kind}", partial(map_records, [mapper], "t"), records
    styles = [(kind, write) for style in STYLES.values() for kind, write in style.items()]
    for (kind, write), source in zip(styles, SOURCES, strict=True):
        own, decoder = (
            (readings[:300], msgspec.json) if kind == "readings" else (packed, msgspec.msgpack)
        )
        records = [
            LocalRecord(record.offset, record.timestamp, key and key.encode(), payload.encode())
            for record in own
            for _, key, payload in write(decoder.decode(record.value))
        ]
        job = partial(map_records, [make_mapper(Source(**source), CODES)], "t")
        assert not any(mapped.rejected for mapped in job(records))
        yield f"mapped, {write.__name__.replace('_', ' ')}", job, records


def forwarded_per_cpu_s(stack: Stack) -> float:
    """Telegraf's JSON, 16 indexes a record, keyed by host over two partitions."""
    name = f"bench_{uuid.uuid4().hex[:8]}"
    try:
        settings = fresh_settings(stack, name)
        topic = settings.kafka.readings_topic
        settings = changed(settings, sources=[SOURCES[1] | {"topics": topic}])
        keyed_topic(settings)
        fleet = Fleet(vehicles=300, duration_s=FORWARDED_RECORDS / 300)
        messages = [
            {"topic": topic, "key": key.encode(), "value": payload.encode()}
            for record in fleet.records("readings")
            for _, key, payload in STYLES["J"]["readings"](json.loads(record.value))
        ]
        produce(settings, messages)
        began_s = time.process_time()
        with forwarding(settings) as done:
            assert done(len(messages)).forwarded == len(messages)
        return len(messages) / (time.process_time() - began_s)
    finally:
        remove(stack, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--stack", type=Path, help="the directory of a running stack")
    stack = parser.parse_args().stack
    tune_process()
    readings = list(Fleet(vehicles=300, duration_s=7).records("readings"))
    print(f"{'CPU microseconds a record':32}{'one batch':>10}{f'by {SMALL_BATCH}':>10}")
    for name, job, records in (*native_jobs(readings), *mapped_jobs(readings)):
        large, small = (cpu_us(job, records, size) for size in (len(records), SMALL_BATCH))
        print(f"{name:32}{large:10.1f}{small:10.1f}")
    if stack:
        print(f"forwarder, through Kafka: {forwarded_per_cpu_s(Stack(stack)):,.0f} records/CPU-s")


if __name__ == "__main__":
    main()
