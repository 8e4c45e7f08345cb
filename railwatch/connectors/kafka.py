"""kafka-python clients with safe defaults, and Kafka's failures as one line each."""

import logging
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from railwatch.connectors.kafka_probe import KafkaUnreachable, probe
from railwatch.connectors.tls import client_context
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.servers import KafkaSettings

# The library logs every retry as an error, and at debug level its password too.
logging.getLogger("kafka").setLevel(logging.CRITICAL)

_DENIED_RESOURCES = {
    errors.TopicAuthorizationFailedError: "a topic",
    errors.GroupAuthorizationFailedError: "a consumer group",
    errors.TransactionalIdAuthorizationFailedError: "a transactional id",
}


def ssl_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.uses_tls:
        return None
    return client_context("kafka", settings.ca_file, settings.cert_file, settings.key_file)


def consumer(settings: KafkaSettings, **options: Any) -> KafkaConsumer:
    """Reads committed records from the start, in no group, and commits nothing by itself."""
    defaults = {
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "allow_auto_create_topics": False,
        "max_poll_records": 10_000,
    }
    return _connected(KafkaConsumer, settings, defaults | options)


def producer(settings: KafkaSettings, **options: Any) -> KafkaProducer:
    """Idempotent, in order, and confirmed by every in-sync replica.

    `flush` does not raise for a record that failed: look at the future that `send` returned.
    """
    defaults = {
        "enable_idempotence": True,
        "acks": "all",
        "allow_auto_create_topics": False,
        "linger_ms": 5,
        "batch_size": 256 * 1024,
    }
    return _connected(KafkaProducer, settings, defaults | options)


def admin(settings: KafkaSettings, **options: Any) -> KafkaAdminClient:
    return _connected(KafkaAdminClient, settings, options)


@contextmanager
def explained(settings: KafkaSettings, action: str) -> Iterator[None]:
    """Turns the library's errors into one line. `action` is like "write to topic x"."""
    try:
        yield
    except errors.AuthorizationError as error:
        user = f"user {settings.username}" if settings.username else "this client"
        resource = _DENIED_RESOURCES.get(type(error), "the cluster")
        raise RailwatchError(
            f"Kafka does not permit {user} to {action}: it lacks a permission on {resource}"
        ) from None
    except errors.KafkaError as error:
        passing = error.retriable or isinstance(error, errors.KafkaTimeoutError)
        cause = str(error).partition("\n")[0][:300]
        message = f"cannot {action} on Kafka at {settings.brokers}: {cause}"
        raise (KafkaUnreachable if passing else RailwatchError)(message) from None


def partition_counts(settings: KafkaSettings, topics: Iterable[str]) -> dict[str, int]:
    """The number of partitions of each topic. A missing or forbidden one is an error."""
    names = list(topics)
    with closing(admin(settings)) as client:
        found = {name: _describe(client, settings, name) for name in names}
    if missing := [name for name, topic in found.items() if topic is None]:
        raise RailwatchError(
            f"Kafka at {settings.brokers} has no topic {', '.join(missing)}: "
            "create it, or correct its name in the settings"
        )
    return {name: len(topic["partitions"]) for name, topic in found.items() if topic}


def ensure_topic(
    settings: KafkaSettings,
    topic: str,
    partitions: int | None = None,
    config: Mapping[str, str] | None = None,
) -> int:
    """Creates `topic` where it is missing, and returns its number of partitions.

    Replication, and `partitions` if not given, are the broker's defaults. An existing topic is
    left as it is, and needs no permission to create.
    """
    with closing(admin(settings)) as client:
        if described := _describe(client, settings, topic):
            return len(described["partitions"])
        layout = {"num_partitions": partitions or -1, "configs": dict(config or {})}
        with explained(settings, f"create topic {topic}"):
            (answer,) = client.create_topics({topic: layout}, raise_errors=False)["topics"]
            failure = errors.for_code(answer["error_code"])
            # Workers that start together race to create the same topic.
            if failure not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise failure(answer["error_message"])
            client.wait_for_topics([topic], timeout_ms=30_000)
            return len(client.describe_topics([topic])[0]["partitions"])


def permitted_operations(settings: KafkaSettings, topic: str) -> set[str] | None:
    """What the broker lets us do with `topic`, such as READ and WRITE. None if it is missing."""
    with closing(admin(settings)) as client:
        described = _describe(client, settings, topic)
    return set(described["authorized_operations"]) if described else None


def _describe(
    client: KafkaAdminClient, settings: KafkaSettings, topic: str
) -> dict[str, Any] | None:
    with explained(settings, f"describe topic {topic}"):
        (described,) = client.describe_topics([topic])
        failure = errors.for_code(described["error_code"])
        if failure is errors.UnknownTopicOrPartitionError:
            return None
        if failure is not errors.NoError:
            raise failure()
        return described


def _connected(client_type: type, settings: KafkaSettings, options: dict[str, Any]) -> Any:
    config: dict[str, Any] = {
        "bootstrap_servers": settings.brokers.split(","),
        "client_id": "railwatch",
        "security_protocol": settings.security_protocol,
        "ssl_context": ssl_context(settings),
        "reconnect_backoff_max_ms": 2000,  # the default sleeps 30 s past a broker's return
    }
    if settings.uses_sasl:
        config |= {
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.password.get_secret_value(),
        }
    probe(settings, config)
    with explained(settings, "connect"):
        return client_type(**config | options)
