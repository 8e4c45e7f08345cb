"""Runs real worker processes, and reads back what they stored."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager

from kafka import TopicPartition

from deploy.stack import write_settings
from railwatch.connectors import kafka
from railwatch.connectors.influx import Influx
from railwatch.connectors.kafka_history import read_range
from railwatch.connectors.points import PROVISIONAL, STATUS

RAILWATCH = (sys.executable, "-m", "railwatch")


class WorkerProcess(subprocess.Popen):
    def __init__(self, settings, folder, command=(*RAILWATCH, "worker")):
        name = f"worker-{time.monotonic_ns()}"
        self.log_path = folder / f"{name}.log"
        config = write_settings(settings, folder / f"{name}.toml")
        with self.log_path.open("wb") as log:
            environment = os.environ | {"RAILWATCH_CONFIG": str(config)}
            super().__init__(command, stdout=log, stderr=log, env=environment, cwd=folder)

    @property
    def log(self):
        return self.log_path.read_text()


@contextmanager
def running_worker(settings, folder, **options):
    """A worker that is stopped with SIGTERM afterwards, unless it has ended already."""
    worker = WorkerProcess(settings, folder, **options)
    try:
        yield worker
    finally:
        worker.terminate()
        try:
            worker.wait(40)
        finally:
            worker.kill()
            print(worker.log)


def send(settings, topic, messages, **options):
    """Produce (vehicle, value) pairs."""
    with closing(kafka.producer(settings.kafka, **options)) as producer:
        futures = [producer.send(topic, value, vehicle.encode()) for vehicle, value in messages]
        for future in futures:
            future.get(60)


def read_all(settings, topic):
    with closing(kafka.consumer(settings.kafka, fetch_max_wait_ms=10)) as consumer:
        partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
        return [
            record
            for partition, end in consumer.end_offsets(partitions).items()
            for batch in read_range(consumer, partition, 0, end)
            for record in batch
        ]


def topic_values(settings, topic):
    return [record.value for record in read_all(settings, topic)]


def wait_for(condition, *workers, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (outcome := condition()):
        for worker in workers:
            assert worker.poll() is None, f"{worker.log}status {worker.returncode}"
        assert time.monotonic() < deadline, [worker.log for worker in workers]
        time.sleep(0.2)
    return outcome


@contextmanager
def lag_meter(settings):
    """Yields a function that counts the records which the group has yet to commit."""
    with closing(kafka.consumer(settings.kafka, group_id=settings.kafka.group)) as consumer:

        def lag():
            topics = settings.pipeline_topics().values()
            known = [(topic, consumer.partitions_for_topic(topic) or ()) for topic in topics]
            parts = [TopicPartition(topic, n) for topic, numbers in known for n in numbers]
            ends = consumer.end_offsets(parts)
            return sum(max(0, ends[part] - (consumer.committed(part) or 0)) for part in parts)

        yield lag


def wait_until_committed(settings, *workers, timeout_s=120):
    with lag_meter(settings) as lag:
        wait_for(lambda: lag() == 0, *workers, timeout_s=timeout_s)


def run_worker(settings, folder, timeout_s=120, **options):
    """Run a worker until it has stored and committed all that the topics hold."""
    quick = settings.worker.model_copy(update={"checkpoint_interval_s": 0.5})
    with running_worker(settings.model_copy(update={"worker": quick}), folder, **options) as worker:
        wait_until_committed(settings, worker, timeout_s=timeout_s)
    assert worker.returncode == 0, worker.log
    return worker


def final_points(settings, run="live"):
    """Every final point of a run, as {(measurement, series, time): fields}."""
    points = {}
    with Influx(settings.influxdb) as influx:
        names = {row["name"] for row in influx.query("SHOW MEASUREMENTS")}
        for name in names - {PROVISIONAL, STATUS}:
            tags = sorted(row["tagKey"] for row in influx.query(f'SHOW TAG KEYS FROM "{name}"'))
            for row in influx.query(f'SELECT * FROM "{name}" WHERE "run" = $run', {"run": run}):
                series = tuple((tag, value) for tag in tags if (value := row.pop(tag)))
                series = tuple(pair for pair in series if pair[0] != "run")
                points[name, series, row.pop("time")] = row
    return points
