import pytest

from deploy.stack import write_settings
from railwatch.connectors.settings_file import load_settings, validated
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings

LOGIN = {"username": "me", "password": "hunter2"}


@pytest.mark.parametrize(
    ("section", "keys", "named"),
    [
        ("kafka", LOGIN, "security_protocol"),
        ("kafka", LOGIN | {"security_protocol": "SSL"}, "security_protocol"),
        ("kafka", {"security_protocol": "SASL_SSL", "username": "me"}, "password"),
        ("kafka", {"ca_file": "ca.pem"}, "security_protocol"),
        ("kafka", {"security_protocol": "SSL", "key_file": "key.pem"}, "cert_file"),
        ("kafka", {"brokers": "me:hunter2@kafka:9092"}, "kafka.brokers"),
        ("kafka", {"brokers": "kafka:99999"}, "kafka.brokers"),
        ("kafka", {"brokers": ""}, "kafka.brokers"),
        ("kafka", {"readings_topic": "fleet readings"}, "kafka.readings_topic"),
        ("kafka", {"dead_letter_topic": "fleet.readings"}, "a name of its own"),
        ("influxdb", {"url": "http://me:hunter2@influx:8086"}, "no credentials"),
        ("influxdb", {"url": "http://influx:8086/?u=me&p=hunter2"}, "no credentials"),
        ("influxdb", {"url": "influx:8086"}, "influxdb.url"),
        ("influxdb", {"password": "hunter2"}, "username"),
        ("influxdb", LOGIN | {"token": "hunter2"}, "not both"),
        ("influxdb", LOGIN | {"api": "v2"}, "token"),
        ("influxdb", {"token": "hunter2\nmore"}, "influxdb.token"),
        ("influxdb", {"ca_file": "ca.pem"}, "https"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_without_its_secret(section, keys, named):
    with pytest.raises(RailwatchError, match=named) as failure:
        validated(Settings, {section: keys}, "file")
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("brokers", ["a, b:9093 ,[::1]:9094", ["a", "b:9093", "[::1]:9094"]])
def test_brokers_may_be_spelt_as_people_do(brokers):
    assert Settings(kafka={"brokers": brokers}).kafka.brokers == "a:9092,b:9093,[::1]:9094"


def test_written_settings_load_unchanged(tmp_path):
    settings = Settings(
        kafka=LOGIN | {"security_protocol": "SASL_SSL", "ca_file": tmp_path / "ca.pem"},
        influxdb={"token": "hunter2"},
        worker={"http_port": 0},
    )
    assert load_settings(write_settings(settings, tmp_path / "railwatch.toml")) == settings
