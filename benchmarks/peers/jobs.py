"""The two jobs, apart from their engine: decode a record, score closed windows, write points.

The harness names the job and the servers in BENCH_* variables.
"""

import os
import struct
from operator import itemgetter

import msgspec
import numpy as np
from influxdb_client import InfluxDBClient

KIND, BROKERS, TOPIC, GROUP, INFLUX_URL = (
    os.environ[f"BENCH_{name}"] for name in ("KIND", "BROKERS", "TOPIC", "GROUP", "INFLUX_URL")
)
CHECKPOINT_S = 5  # as railwatch's
WRITE_LINES = 5000
# By default librdkafka rests for a second whenever its queue is full.
LIBRDKAFKA = {"fetch.queue.backoff.ms": 10, "isolation.level": "read_committed"}

_client = InfluxDBClient(INFLUX_URL, token="unused")


def write(lines):
    for first in range(0, len(lines), WRITE_LINES):
        _client.api_client.call_api(
            "/write",
            "POST",
            query_params={"db": GROUP},
            header_params={"Content-Type": "text/plain"},
            body="\n".join(lines[first : first + WRITE_LINES]).encode(),
            _preload_content=False,
        )


class Channel(msgspec.Struct, gc=False):
    scale: float
    data: bytes


class Channels(msgspec.Struct, gc=False):
    va: Channel
    vb: Channel
    vc: Channel


class Chunk(msgspec.Struct, gc=False):
    time: int
    channels: Channels


class Waveforms:
    """A value is (time_ns, scale, samples of each phase)."""

    window_ms, grace_ms = 1000, 0
    _LINE = (
        'diagnosis,run=live,unit=aux1,vehicle=%s label="%s",faults="%s",concern=%di,'
        'commanded_on=1i,duration_s=1.0,model_id="peer",format=1i,confidence=%.6g,rms_v=%.6g,'
        "rms_min_pu=%.6g,rms_max_pu=%.6g,frequency_hz=%.6g,thd_pct=%.6g,unbalance_pct=%.6g,"
        + ",".join(f"band{band}_ppm=%di" for band in range(8))
        + " %d"
    )

    def __init__(self):
        from benchmarks.peers import diagnosis

        self._model = diagnosis
        self._decode = msgspec.msgpack.Decoder(Chunk).decode

    def decode(self, payload):
        chunk = self._decode(payload)
        phases = chunk.channels
        return chunk.time, phases.va.scale, phases.va.data, phases.vb.data, phases.vc.data

    def score(self, windows):
        """Lines for (vehicle, start_ns, values) windows. One that lacks a chunk is left out."""
        whole, lines = [window for window in windows if len(window[2]) == 4], []
        for first in range(0, len(whole), self._model.BATCH):
            part = whole[first : first + self._model.BATCH]
            ordered = [sorted(chunks, key=itemgetter(0)) for _, _, chunks in part]
            data = [chunk[at] for chunks in ordered for at in (2, 3, 4) for chunk in chunks]
            scales = np.array([[chunk[1] for chunk in chunks] for chunks in ordered], np.float32)
            counts = np.frombuffer(b"".join(data), "<i2").reshape(len(part), 3, 4, -1)
            volts = (counts * scales[:, None, :, None]).reshape(len(part), 3, -1)
            for (vehicle, start_ns, _), (label, faults, *numbers, shares) in zip(
                part, self._model.diagnose(volts), strict=True
            ):
                bands = [share * 1e6 for share in shares]
                verdict = vehicle, label, ",".join(faults), 3 if faults else 1
                lines.append(self._LINE % (*verdict, *numbers, *bands, start_ns))
        return lines


class Readings:
    """A value is (time_ns, the time and 16 indexes as packed doubles): the cheapest to keep."""

    window_ms, grace_ms = 60_000, 10_000

    def __init__(self):
        from benchmarks.peers import health

        self._model, self._memory = health, {}
        values = msgspec.defstruct("Values", [(code, float, np.nan) for code in health.CODES])
        reading = msgspec.defstruct("Reading", [("time", int), ("values", values)], gc=False)
        self._decode = msgspec.json.Decoder(reading).decode
        self._pack = struct.Struct(f"{1 + len(health.CODES)}d").pack

    def decode(self, payload):
        reading = self._decode(payload)
        return reading.time, self._pack(reading.time, *msgspec.structs.astuple(reading.values))

    def score(self, windows):
        tables = []
        for vehicle, start_ns, values in windows:
            packed = b"".join([row for _, row in values])
            rows = np.frombuffer(packed).reshape(-1, 1 + len(self._model.CODES))
            tables.append((vehicle, start_ns, rows[rows[:, 0].argsort(), 1:]))
        return [line for lines in self._model.assess(tables, self._memory) for line in lines]


def load_job():
    return Waveforms() if KIND == "waveforms" else Readings()
