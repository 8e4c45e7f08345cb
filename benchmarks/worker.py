"""The worker alone: other fleet sizes and payloads, two workers, and its delay when live.

python -m benchmarks.worker [CASE...]
"""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.harness import (
    READINGS,
    WAVEFORMS,
    WORKER,
    Workload,
    fresh_run,
    measure,
    peak_mb,
    start,
    workload,
)
from deploy.stack import Stack
from railwatch.connectors import kafka
from railwatch.connectors.influx import Influx
from railwatch.schemas.sources import Source
from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.fleet import Message

CASES = {
    "waveforms-300": replace(WAVEFORMS, duration_s=300),
    "waveforms-3000": replace(WAVEFORMS, vehicles=3000, duration_s=30),
    "readings-300": replace(READINGS, duration_s=10_800),
    "readings-3000": replace(READINGS, vehicles=3000, duration_s=1080),
    "json": replace(WAVEFORMS, vehicles=100, duration_s=60, encoding="json"),
    "tiny-chunks": replace(WAVEFORMS, vehicles=100, duration_s=60, chunk_s=1 / 128),
    "50-khz": replace(WAVEFORMS, vehicles=100, duration_s=40, sample_rate_hz=50_000),
}


def report(name: str, load: Workload, processes: int = 1) -> None:
    cost = measure(WORKER, load, processes)
    print(
        f"{name:16} {load.size / cost.cpu_s:9,.0f} a CPU-second {load.size / cost.wall_s:9,.0f} "
        f"a second {cost.peak_mb:5.0f} MB ({load.size:,} in {cost.cpu_s:.1f} CPU-s)",
        flush=True,
    )


def as_telegraf(messages: Iterable[Message]) -> Iterator[Message]:
    for message in messages:
        ours = msgspec.json.decode(message.value)
        tags, seconds = {"vehicle": ours["vehicle"]}, ours["time"] // NS_PER_S
        metric = {"name": "traction", "tags": tags, "fields": ours["values"], "timestamp": seconds}
        yield Message(message.kind, message.key, msgspec.json.encode(metric), message.timestamp)


def mapped(stack: Stack) -> None:
    with workload(stack, replace(READINGS, duration_s=1200), as_telegraf) as load:
        topic = load.settings.kafka.readings_topic
        source = Source(kind="readings", topics=(topic,), format="telegraf")
        settings = load.settings.model_copy(update={"sources": (source,)})
        report("mapped", replace(load, settings=settings))


def live(stack: Stack, seconds: int = 45) -> None:
    """300 inverters in real time. Delay runs from Kafka's ack of a window's last chunk."""
    empty = workload(stack, WAVEFORMS, lambda messages: ())
    with empty as load, fresh_run(load) as (run, folder), Influx(run.settings.influxdb) as influx:
        worker = start(WORKER, run, folder)
        try:
            while "reading " not in (folder / "log").read_text():
                time.sleep(0.2)
            fleet, start_ns = replace(WAVEFORMS, duration_s=seconds), WAVEFORMS.start_ns
            messages, acked, stored = list(fleet.messages()), {}, {}
            producer = threading.Thread(target=_produce, args=(run, messages, start_ns, acked))
            producer.start()
            second = 12  # by when every vehicle has powered up
            while not any(key[1] == second - 1 for key in list(acked)):
                time.sleep(0.05)
            began, cpu_s = time.time(), _cpu_s(worker.pid)
            while second < seconds:
                if time.time() - began > 3 * seconds:
                    raise RuntimeError(f"second {second} never reached InfluxDB whole")
                time_ns = start_ns + second * NS_PER_S
                rows = influx.query(f"SELECT vehicle, label FROM diagnosis WHERE time = {time_ns}")
                for row in rows:
                    stored.setdefault((row["vehicle"].encode(), second), time.time())
                second += len(rows) == fleet.vehicles
                time.sleep(0.05)
            share = (_cpu_s(worker.pid) - cpu_s) / (time.time() - began)
            producer.join()
            median, p99 = np.percentile([stored[key] - acked[key] for key in stored], [50, 99])
            print(
                f"{'live':16} delay {median:.2f} s median, {p99:.2f} s at the 99th percentile; "
                f"{share:.1%} of a core; {peak_mb(worker.pid):.0f} MB"
            )
        finally:
            worker.kill()


def _produce(run: Workload, messages: list[Message], start_ns: int, acked: dict) -> None:
    late_s = time.time() - start_ns / 1e9
    with closing(kafka.producer(run.settings.kafka)) as producer:
        for message in messages:
            time.sleep(max(0, message.timestamp / 1000 + late_s - time.time()))
            future = producer.send(run.settings.kafka.waveforms_topic, message.value, message.key)
            if message.timestamp % 1000 == 0:
                key = message.key, (message.timestamp - start_ns // 10**6) // 1000 - 1
                future.add_callback(lambda key, _: acked.update({key: time.time()}), key)
        producer.flush()


def _cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        for name in sys.argv[1:] or [*CASES, "mapped", "live"]:
            if name not in CASES:
                {"mapped": mapped, "live": live}[name](stack)
                continue
            with workload(stack, CASES[name]) as load:
                report(name, load)
                if name == "waveforms-300":
                    report("two workers", load, processes=2)


if __name__ == "__main__":
    main()
