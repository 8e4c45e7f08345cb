import logging
import threading
from contextlib import closing

import pytest
from kafka import TopicPartition

from deploy.server import free_ports
from railwatch.connectors import kafka
from railwatch.connectors.kafka_probe import KafkaUnreachable
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.servers import KafkaSettings
from tests.servers import changed


def read_all(settings, topic):
    partition = TopicPartition(topic, 0)
    with closing(kafka.consumer(settings)) as consumer:
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        values = []
        while consumer.position(partition) < end:
            values += [record.value for record in consumer.poll(200).get(partition, [])]
    return values


@pytest.mark.parametrize(
    ("codec", "mechanism"),
    [
        ("gzip", "PLAIN"),
        ("lz4", "SCRAM-SHA-256"),
        ("snappy", "SCRAM-SHA-512"),
        ("zstd", "SCRAM-SHA-512"),
    ],
)
def test_compressed_batches_pass_through_sasl_over_tls(secure_settings, codec, mechanism):
    secure = changed(secure_settings, kafka={"sasl_mechanism": mechanism}).kafka
    values = [b"reading %d " % i * 20 for i in range(500)]
    with closing(kafka.producer(secure, compression_type=codec)) as producer:
        for value in values:
            producer.send(secure.readings_topic, value, partition=0)
    assert read_all(secure, secure.readings_topic) == values


def test_a_client_certificate_is_a_login(secure_stack, secure_settings):
    credentials, topic = secure_stack.credentials, secure_settings.kafka.readings_topic
    anonymous = {
        "brokers": f"127.0.0.1:{secure_stack.kafka.internal_port}",
        "security_protocol": "SSL",
        "ca_file": credentials.certificate,
    }
    known = KafkaSettings(**anonymous, cert_file=credentials.certificate, key_file=credentials.key)
    assert kafka.partition_counts(known, [topic]) == {topic: 2}
    with pytest.raises(RailwatchError, match=r"kafka\.(cert_file|security_protocol)"):
        kafka.admin(KafkaSettings(**anonymous))


def test_aborted_records_are_not_read(settings):
    topic, name = settings.kafka.readings_topic, f"{settings.kafka.group}.writer"
    with closing(kafka.producer(settings.kafka, transactional_id=name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"aborted", partition=0).get(30)
        producer.abort_transaction()
        producer.begin_transaction()
        producer.send(topic, b"committed", partition=0).get(30)
        producer.commit_transaction()
        producer.begin_transaction()  # waits for the commit's marker to be written
        producer.send(topic, b"open", partition=0).get(30)
        assert read_all(settings.kafka, topic) == [b"committed"]
        producer.abort_transaction()


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"password": "wrong-hunter2"}, "kafka.password"),
        ({"password": "wrong-hunter2", "sasl_mechanism": "PLAIN"}, "kafka.password"),
        ({"ca_file": None}, "cannot be trusted.*kafka.ca_file"),
        ({"ca_file": "absent.pem"}, "kafka.ca_file: absent.pem: No such file"),
        ({"ca_file": __file__}, "kafka.ca_file: .*not a usable PEM file"),
        ({"cert_file": __file__}, "kafka.cert_file"),
        ({"security_protocol": "SSL", "username": "", "password": ""}, "kafka.security_protocol"),
        ({"security_protocol": "SASL_PLAINTEXT", "ca_file": None}, "kafka.security_protocol"),
    ],
)
def test_a_wrong_setting_is_named_without_secrets_or_noise(secure_stack, caplog, keys, named):
    wrong = changed(secure_stack.settings(), kafka=keys).kafka
    caplog.set_level(logging.DEBUG)
    with pytest.raises(RailwatchError, match=named) as failure:
        kafka.consumer(wrong)
    assert "\n" not in str(failure.value)
    assert "hunter2" not in str(failure.value)
    assert secure_stack.credentials.password not in str(failure.value)
    assert not caplog.records


def test_a_certificate_for_another_name_is_refused(secure_stack):
    wrong = changed(
        secure_stack.settings(), kafka={"brokers": f"localhost:{secure_stack.kafka.port}"}
    )
    with pytest.raises(RailwatchError, match="not valid for 'localhost'"):
        kafka.admin(wrong.kafka)


def test_an_unreachable_broker_is_named_and_leaves_no_thread():
    (port,) = free_ports(1)
    before = set(threading.enumerate())
    with pytest.raises(KafkaUnreachable, match=f"127.0.0.1:{port}: connection refused"):
        kafka.consumer(KafkaSettings(brokers=f"127.0.0.1:{port}"))
    assert set(threading.enumerate()) <= before


def test_one_live_broker_in_the_list_is_enough(settings):
    brokers = f"127.0.0.1:{free_ports(1)[0]}, {settings.kafka.brokers}"
    listed, topic = (
        changed(settings, kafka={"brokers": brokers}).kafka,
        settings.kafka.readings_topic,
    )
    assert kafka.partition_counts(listed, [topic]) == {topic: 2}


def test_a_missing_topic_is_named(settings):
    absent = f"{settings.kafka.group}.absent"
    with pytest.raises(RailwatchError, match=f"has no topic {absent}:"):
        kafka.partition_counts(settings.kafka, [settings.kafka.readings_topic, absent])
    assert kafka.permitted_operations(settings.kafka, absent) is None


def test_ensure_topic_creates_once_and_reports_what_exists(settings):
    topic = f"{settings.kafka.group}.snapshots"
    assert kafka.ensure_topic(settings.kafka, topic, 3, {"cleanup.policy": "compact"}) == 3
    assert kafka.ensure_topic(settings.kafka, topic, 5) == 3
    # Only a compacted topic insists on keys.
    with (
        closing(kafka.producer(settings.kafka)) as producer,
        pytest.raises(RailwatchError, match="cannot write"),
        kafka.explained(settings.kafka, "write"),
    ):
        producer.send(topic, b"no key").get(30)


def test_a_topic_that_the_broker_refuses_is_explained(settings):
    with pytest.raises(RailwatchError, match=r"cannot create topic .*no\.such"):
        kafka.ensure_topic(settings.kafka, f"{settings.kafka.group}.x", 1, {"no.such": "1"})
