"""Decodes and maps the payloads that cost most, in a process whose memory and CPU are capped."""

import gc
import resource
from pathlib import Path

from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.processors.mapping.mappers import make_mapper, map_records
from railwatch.schemas.message_limits import MAX_MESSAGE_BYTES
from railwatch.schemas.sources import Source
from tests.sources.samples import CODES, START_NS, as_bytes, reading, records, waveform

MEMORY_CAP_BYTES = 400 << 20  # beyond what the imports take
CPU_CAP_S = 30
ROOM = MAX_MESSAGE_BYTES - 1000


def payloads():
    claim = b"\xdd" + (ROOM // 2).to_bytes(4, "big")
    yield b"[" * ROOM
    yield b'{"a":' * (ROOM // 5)
    yield b"\x81\xa1x" + b"\x91" * ROOM
    yield b"\x81\xa1x\xdd\xff\xff\xff\xff"  # an array that claims 4 billion elements
    yield b"\xdf\xff\xff\xff\xff"
    yield b"\x81\xa1x" + claim * 500 + bytes(ROOM // 2)  # each of 500 levels claims 2 million
    yield b"\x81\xa8channels\x81\xa1a\xdd\xff\xff\xff\xff"
    yield b"\x81\xa1x\xdd" + ROOM.to_bytes(4, "big") + b"\x90" * ROOM
    yield b'{"x":[' + b"[]," * (ROOM // 3) + b"1]}"
    yield b'{"time":' + b"9" * ROOM + b"}"
    yield as_bytes(reading(time="2026-01-01T00:00:00." + "1" * ROOM))
    yield as_bytes(reading(vehicle="x" * ROOM))
    yield as_bytes(reading(values={f"{n:x}": 1 for n in range(ROOM // 12)}))
    yield as_bytes(waveform(channels={f"{n:x}": [] for n in range(ROOM // 13)}))
    yield b"m a=1\n" * (ROOM // 6)
    yield b"m a=" + b"1" * ROOM + b"x"
    yield b'm a="' + b"\\" * ROOM
    yield b"#\n" * (ROOM // 2) + b"="
    yield b"m " + b",".join(b"%x=1" % n for n in range(ROOM // 8))
    yield b"m," + b",".join(b"%x=1" % n for n in range(ROOM // 8)) + b" a=1"
    yield bytes(20 * MAX_MESSAGE_BYTES)


def main():
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    cap_bytes = pages * resource.getpagesize() + MEMORY_CAP_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap_bytes, cap_bytes))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S))
    gc.disable()  # nothing may wait for the collector, which the worker rarely runs

    telegraf = make_mapper(Source(kind="readings", topics="t", format="telegraf"), CODES)
    for payload in payloads():
        batch = records(payload)
        assert len(decode_chunks(batch, False)[1]) == 1
        assert len(ReadingDecoder(CODES).decode(batch, False)[1]) == 1
        assert not map_records([telegraf], "t", batch)[0].messages

    # Each of many items points at the same long array.
    shared = {"kind": "waveforms", "topics": "t", "format": "json", "each": "items"}
    source = Source(**shared, sample_rate_hz=4096, channels={"va": "$root.samples"})
    for vehicle in ("T1", ""):
        item = {"vehicle": vehicle, "unit": "u", "time": START_NS}
        batch = records({"items": [item] * 20_000, "samples": [1] * 500_000})
        assert map_records([make_mapper(source, ())], "t", batch)[0].rejected


if __name__ == "__main__":
    main()
