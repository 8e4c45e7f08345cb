"""Checks the servers before anything is read, and creates the worker's own topics."""

from typing import Any

from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from railwatch.connectors import kafka
from railwatch.connectors.forwarder import keyed_topic_configs
from railwatch.connectors.influx import Influx
from railwatch.connectors.snapshots import SnapshotStore
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings

KEYED_PARTITIONS = 12
# A fetch waits this long to fill: the price, in delay, of batches that are cheap to process.
FETCH_WAIT_MS = 250
PARTITION_FETCH_BYTES = 2 << 20


def prepare_servers(settings: Settings, influx: Influx, store: SnapshotStore) -> None:
    topics = settings.pipeline_topics()
    if not topics:
        raise RailwatchError("kafka.waveforms_topic and kafka.readings_topic are both empty")
    influx.ensure_database()
    for kind, topic in topics.items():
        if settings.is_forwarded(kind):
            configs = keyed_topic_configs(settings, kind)
            kafka.ensure_topic(settings.kafka, topic, KEYED_PARTITIONS, configs)
    counts = kafka.partition_counts(settings.kafka, topics.values())
    for topic in (settings.kafka.episodes_topic, settings.kafka.dead_letter_topic):
        kafka.ensure_topic(settings.kafka, topic)
    store.create_topics(max(counts.values()))
    for topic in topics.values():
        # Without this, the consumer would wait for ever in silence.
        if "READ" not in (kafka.permitted_operations(settings.kafka, topic) or ()):
            raise RailwatchError(f"Kafka does not permit this client to read topic {topic}")


def consumer_options(settings: Settings) -> dict[str, Any]:
    """Arguments of aiokafka's consumer."""
    servers, session_ms = settings.kafka, round(settings.worker.session_timeout_s * 1000)
    options = {
        "bootstrap_servers": servers.brokers.split(","),
        "security_protocol": servers.security_protocol,
        "ssl_context": kafka.ssl_context(servers),
        "client_id": "railwatch",
        "group_id": servers.group,
        "partition_assignment_strategy": [RoundRobinPartitionAssignor],
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "session_timeout_ms": session_ms,
        "heartbeat_interval_ms": min(1000, session_ms // 4),
        "rebalance_timeout_ms": max(session_ms, 20_000),
        "request_timeout_ms": max(session_ms, 20_000) + 10_000,
        # A worker that waits out a long outage must not be put out of the group for it.
        "max_poll_interval_ms": 2_000_000_000,
        "metadata_max_age_ms": 30_000,
        # Below one partition's share, or a worker with few of them would wait at every fetch.
        "fetch_min_bytes": PARTITION_FETCH_BYTES * 3 // 4,
        "fetch_max_wait_ms": FETCH_WAIT_MS,
        "fetch_max_bytes": 8 << 20,
        "max_partition_fetch_bytes": PARTITION_FETCH_BYTES,
        "max_poll_records": 8000,
    }
    if servers.uses_sasl:
        options |= {
            "sasl_mechanism": servers.sasl_mechanism,
            "sasl_plain_username": servers.username,
            "sasl_plain_password": servers.password.get_secret_value(),
        }
    return options
