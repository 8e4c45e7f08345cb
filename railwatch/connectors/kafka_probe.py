"""Tries the brokers before a client is made, to learn why a connection fails.

kafka-python's clients retry a wrong password or certificate for 30 s and then report only a
timeout. Its connection manager, used directly, gives the cause at once.
"""

from typing import Any

from kafka import errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.servers import KafkaSettings

TIMEOUT_S = 5


class KafkaUnreachable(RailwatchError):
    """No broker answered. Unlike a refusal, this may pass by itself."""


class _Refused(RailwatchError):
    """A broker answered, and would not let us in."""


def probe(settings: KafkaSettings, config: dict[str, Any]) -> None:
    """Returns if a listed broker lets us in, and so does one that the cluster advertises."""
    listed = settings.brokers.split(",")
    advertised = _advertised_by_any(listed, "kafka.brokers", settings, config)
    if advertised and not set(advertised) & set(listed):
        _advertised_by_any(advertised, "the broker's advertised.listeners", settings, config)


def _advertised_by_any(
    addresses: list[str], origin: str, settings: KafkaSettings, config: dict[str, Any]
) -> list[str]:
    failures: list[RailwatchError] = []
    for address in addresses:
        # A broker that is going down hangs up just as one that refuses, but only once.
        for attempt in (1, 2):
            try:
                return _advertised_by(address, origin, settings, config)
            except _Refused:
                if attempt == 2:
                    raise
            except KafkaUnreachable as failure:
                failures.append(failure)
                break
    raise failures[0]


def _advertised_by(
    address: str, origin: str, settings: KafkaSettings, config: dict[str, Any]
) -> list[str]:
    network = NetworkSelector()
    manager = KafkaConnectionManager(network, **config | {"bootstrap_servers": [address]})
    connection = None

    async def visit() -> None:
        nonlocal connection
        node_id = manager.cluster.bootstrap_brokers()[0].node_id
        connection = manager.get_connection(node_id, refresh_metadata_on_err=False)
        await connection
        await manager.cluster.refresh_metadata(node_id)

    try:
        manager.run(manager.wait_for, manager.call_soon(visit), 1000 * TIMEOUT_S)
        hosts = [(broker.host, broker.port) for broker in manager.cluster.brokers()]
        return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in hosts]
    except errors.KafkaError as error:
        was_greeted = connection is not None and connection.broker_version_data is not None
        raise _explanation(error, was_greeted, address, origin, settings) from None
    finally:
        manager.close()
        network.close()


def _explanation(
    error: Exception, was_greeted: bool, address: str, origin: str, settings: KafkaSettings
) -> RailwatchError:
    """`was_greeted`: the broker told its versions, so the address and TLS are right."""
    text = str(error)

    def refused(what: str, advice: str) -> RailwatchError:
        return _Refused(f"Kafka at {address} {what}; check {advice}")

    def unreachable(cause: str, advice: str = origin) -> RailwatchError:
        return KafkaUnreachable(f"cannot reach Kafka at {address}: {cause}; check {advice}")

    if "certificate verify failed" in text:
        cause = text.rpartition("verify failed: ")[2].partition(" (_ssl")[0].rstrip(".")
        advice = origin if "mismatch" in cause else "kafka.ca_file"
        return refused(f"has a certificate that cannot be trusted ({cause})", advice)
    if "ALERT" in text and ("CERTIFICATE" in text or "UNKNOWN_CA" in text):
        return refused("wants a client certificate that it trusts", "kafka.cert_file")
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return refused(f"does not offer {settings.sasl_mechanism}", "kafka.sasl_mechanism")
    if isinstance(error, errors.IllegalSaslStateError):
        return refused("does not use SASL on this port", "kafka.security_protocol")
    if isinstance(error, errors.IncompatibleBrokerVersion):
        return refused("is a controller, not a broker", origin)
    if isinstance(error, errors.KafkaTimeoutError | errors.RequestTimedOutError) or "timed" in text:
        return unreachable(f"no answer in {TIMEOUT_S} s")
    if was_greeted and settings.uses_sasl:
        advice = "kafka.username, kafka.password and kafka.sasl_mechanism"
        return refused(f"refused the login of user {settings.username}", advice)
    if was_greeted:
        return refused("hung up as if it wanted a login", "kafka.security_protocol")
    if "ECONNREFUSED" in text:
        return unreachable("connection refused")
    if "DNS" in text:
        return unreachable("unknown host")
    if "UNREACH" in text:
        return unreachable("no route to the host")
    return unreachable("it hung up", f"{origin} and kafka.security_protocol")
