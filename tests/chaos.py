"""Injects seeded faults while a fleet flows, then compares with an undisturbed run.

python -m tests.chaos [--seed N] [--commit-before-writing]
"""

import argparse
import heapq
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from deploy.provision import fresh_settings
from deploy.stack import Stack
from railwatch.connectors import kafka
from railwatch.connectors.dead_letters import read_dead_letters
from railwatch.simulation.fleet import Fleet
from tests.servers import changed
from tests.workers import (
    RAILWATCH,
    WorkerProcess,
    final_points,
    run_worker,
    topic_values,
    wait_for,
    wait_until_committed,
)

MAX_WORKERS = 3
SESSION_S = 4
RARE_FAULTS = ["influxdb_down", "broker_restart"]
COMMON_FAULTS = ["kill", "sigterm", "freeze", "join"]

# A worker that saves its offsets without waiting for the results before them.
COMMIT_FIRST = """
from railwatch.agents.sink import Sink
from railwatch.cli.main import main

put = Sink.put
def commit_first(self, job):
    self._produce(job.snapshots)
    put(self, job)
Sink.put = commit_first
main()
"""


@dataclass(frozen=True)
class Scale:
    reading_vehicles: int = 100
    reading_s: int = 7500
    inverters: int = 20
    waveform_s: int = 1600
    faults: int = 32
    outage_s: float = 120
    pause_s: float = 3


def messages(scale, seed):
    """Both kinds, evenly mixed, with some records lost, repeated or garbled on the way."""
    fleets = [
        Fleet(
            vehicles=scale.reading_vehicles,
            duration_s=scale.reading_s,
            seed=seed,
            kinds=["readings"],
        ),
        Fleet(
            vehicles=scale.inverters,
            duration_s=scale.waveform_s,
            seed=seed,
            kinds=["waveforms"],
            chunk_s=0.09,
            sample_rate_hz=2000,
        ),
    ]

    def with_share(fleet):
        for message in fleet.messages():
            yield (message.timestamp - fleet.start_ns / 1e6) / 1000 / fleet.duration_s, message

    rng = random.Random(seed)
    for share, message in heapq.merge(*map(with_share, fleets), key=lambda pair: pair[0]):
        luck = rng.random()
        if luck < 0.001:
            message.value = message.value[:-5]
        for _ in range(2 if luck > 0.99 else 1):
            yield share, message


class Chaos:
    def __init__(self, stack, folder, scale, seed, command):
        self.stack, self.folder, self.scale, self.seed = stack, folder, scale, seed
        self.command = command
        self.rng = random.Random(seed)
        timing = {"session_timeout_s": SESSION_S, "checkpoint_interval_s": 1, "http_port": 0}
        self.settings = changed(fresh_settings(stack, "chaos", partitions=3), worker=timing)
        self.workers = []
        self.sent = Counter()
        self.peak_mb = 0
        # The share of the input that may flow so far, as a line from one point in time to another.
        self.pace = (time.monotonic(), 0.0, 0.0)

    def produce(self):
        options = {"delivery_timeout_ms": 600_000, "linger_ms": 50}
        with closing(kafka.producer(self.settings.kafka, **options)) as producer:
            for share, message in messages(self.scale, self.seed):
                while share > self.allowed_share():
                    time.sleep(0.05)
                topic = self.settings.native_topic(message.kind)
                producer.send(topic, message.value, message.key, timestamp_ms=message.timestamp)
                self.sent[message.kind] += 1
                if self.sent.total() % 10_000 == 0:
                    producer.flush()
            producer.flush()

    def allowed_share(self):
        since, low, high = self.pace
        return low + (high - low) * min(1, (time.monotonic() - since) / (3 * self.scale.pause_s))

    def run(self):
        faults = RARE_FAULTS + COMMON_FAULTS
        faults += self.rng.choices(COMMON_FAULTS, k=self.scale.faults - len(faults))
        self.rng.shuffle(faults)
        producer = threading.Thread(target=self.produce, daemon=True)
        producer.start()
        try:
            self.start_worker()
            for number, fault in enumerate(faults, 1):
                self.pace = time.monotonic(), self.allowed_share(), number / (len(faults) + 1)
                time.sleep(self.rng.uniform(0, self.scale.pause_s))
                print(f"fault {number}: {fault}, after {self.sent.total():,} records", flush=True)
                getattr(self, fault)()
                for worker in self.workers:
                    assert worker.poll() is None, f"{worker.log}status {worker.returncode}"
            self.pace = 0, 2, 2
            producer.join()
            wait_until_committed(self.settings, *self.workers, timeout_s=900)
        finally:
            for worker in self.workers:
                worker.kill()

    def start_worker(self):
        worker = WorkerProcess(self.settings, self.folder, self.command)
        self.workers.append(worker)
        wait_for(lambda: "reading " in worker.log, worker)

    def take_worker(self):
        worker = self.workers.pop(self.rng.randrange(len(self.workers)))
        status = Path(f"/proc/{worker.pid}/status").read_text()
        self.peak_mb = max(self.peak_mb, int(status.partition("VmHWM:")[2].split()[0]) // 1024)
        return worker

    def join(self):
        if len(self.workers) == MAX_WORKERS:
            self.sigterm()
        self.start_worker()

    def kill(self):
        self.take_worker().kill()
        if not self.workers:
            self.start_worker()

    def sigterm(self):
        worker = self.take_worker()
        worker.terminate()
        assert worker.wait(60) == 0, worker.log
        if not self.workers:
            self.start_worker()

    def freeze(self):
        if len(self.workers) == 1:
            self.start_worker()
        frozen = self.take_worker()
        frozen.send_signal(signal.SIGSTOP)
        other = self.workers[0]
        self.workers.append(frozen)
        rebalances = other.log.count("reading ")
        wait_for(lambda: other.log.count("reading ") > rebalances, other)
        time.sleep(self.scale.pause_s)
        joins = frozen.log.count("reading ")
        frozen.send_signal(signal.SIGCONT)
        wait_for(lambda: frozen.log.count("reading ") > joins, frozen)

    def influxdb_down(self):
        """A worker dies in the midst of it, with results in hand."""
        self.stack.influx.kill()
        time.sleep(self.scale.outage_s * 0.8)
        self.take_worker().kill()
        time.sleep(self.scale.outage_s * 0.2)
        self.stack.influx.start()
        self.start_worker()

    def broker_restart(self):
        self.stack.kafka.stop()
        self.stack.kafka.start()


def outputs(settings):
    """Final points, with the episodes announced and the records set aside."""
    found = final_points(settings)
    for value in topic_values(settings, settings.kafka.episodes_topic):
        found["announced", value] = True
    for letter in read_dead_letters(settings):
        where = letter.rejection
        found["rejected", where.topic, where.partition, where.offset] = where.cause
    return found


def compare(stack, folder, scale, seed, commit_before_writing=False):
    """Counts of the outputs that the faults lost, added or changed."""
    command = (sys.executable, "-c", COMMIT_FIRST) if commit_before_writing else RAILWATCH
    chaos = Chaos(stack, folder, scale, seed, (*command, "worker"))
    chaos.run()
    inputs = chaos.settings.kafka.model_dump(include={"waveforms_topic", "readings_topic"})
    calm = changed(fresh_settings(stack, "calm"), kafka=inputs, worker={"http_port": 0})
    run_worker(calm, folder, timeout_s=900)
    expected, found = outputs(calm), outputs(chaos.settings)
    print(f"records: {dict(chaos.sent)}; a worker's peak memory: {chaos.peak_mb} MB")
    print(f"expected: {dict(Counter(key[0] for key in expected))}")
    assert {"diagnosis", "health", "announced", "rejected"} <= {key[0] for key in expected}
    return {
        "lost": len(expected.keys() - found.keys()),
        "extra": len(found.keys() - expected.keys()),
        "different": sum(found[key] != expected[key] for key in found.keys() & expected.keys()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--commit-before-writing", action="store_true", help="which must fail")
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder, "stack")) as stack:
        wrong = compare(stack, Path(folder), Scale(), options.seed, options.commit_before_writing)
    print(f"seed {options.seed}: " + ", ".join(f"{count} {how}" for how, count in wrong.items()))
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    main()
