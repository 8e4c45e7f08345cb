"""Fills and reads topics, and runs forwarders, for the tests of this folder."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from railwatch.connectors import kafka
from railwatch.connectors.forwarder import Forwarder, keyed_topic_configs
from tests.sources.samples import as_bytes
from tests.workers import wait_for


def new_topic(settings, suffix, partitions):
    topic = f"{settings.kafka.group}.{suffix}"
    kafka.ensure_topic(settings.kafka, topic, partitions, {"retention.ms": "-1"})
    return topic


def keyed_topic(settings, kind="readings"):
    topic = settings.pipeline_topics()[kind]
    kafka.ensure_topic(settings.kafka, topic, 2, keyed_topic_configs(settings, kind))
    return topic


def produce(settings, messages, **options):
    """Each message is the arguments of a producer's `send`."""
    with closing(kafka.producer(settings.kafka, **options)) as producer:
        sent = [producer.send(**m | {"value": as_bytes(m["value"])}) for m in messages]
        producer.flush()
        for future in sent:
            future.get()


@contextmanager
def forwarding(settings, kind="readings"):
    """Yields a function that waits until so many records are done, and returns the forwarder."""
    forwarder, stop = Forwarder(settings, kind), threading.Event()

    def done(count):
        wait_for(
            lambda: (
                (running.done() and running.result())
                or forwarder.forwarded + forwarder.rejected + forwarder.skipped >= count
            )
        )
        return forwarder

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(forwarder.run, stop)
        try:
            yield done
        finally:
            stop.set()
        running.result()
