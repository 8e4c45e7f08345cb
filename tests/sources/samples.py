"""Records for the tests of this folder."""

import json

import numpy as np

from railwatch.schemas.stream import LocalRecord

START_NS = 1_767_225_600 * 10**9  # 2026-01-01T00:00:00Z
START_MS = START_NS // 10**6
CODES = ("C11", "C12", "C43")


def as_bytes(payload):
    return (
        payload if payload is None or isinstance(payload, bytes) else json.dumps(payload).encode()
    )


def records(*payloads, key=b"T1", timestamp=START_MS):
    return [LocalRecord(n, timestamp, key, as_bytes(p)) for n, p in enumerate(payloads)]


def samples_of(chunk):
    rows = [np.frombuffer(data, "<i2" if chunk.scales else "<f4") for data in chunk.data]
    return np.array(rows) * np.array(chunk.scales or [1] * len(rows))[:, None]


def reading(**changes):
    return {"vehicle": "T1", "time": START_NS, "values": {"C11": 1.5}} | changes


def waveform(**changes):
    usual = {"vehicle": "T1", "unit": "aux", "time": START_NS, "sample_rate_hz": 4096}
    return usual | {"channels": {"va": [1, 2.5]}} | changes


def mutations(originals, count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        payload = bytearray(originals[rng.integers(len(originals))])
        for _ in range(rng.integers(3)):
            at = rng.integers(len(payload))
            payload[at : at + rng.integers(2)] = rng.bytes(rng.integers(3))
        yield bytes(payload)
