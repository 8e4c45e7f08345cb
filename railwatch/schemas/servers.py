"""Settings that reach Kafka and InfluxDB."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from railwatch.schemas.base import Section


class KafkaSettings(Section):
    brokers: str = "127.0.0.1:9092"  # comma-separated
    group: str = Field("railwatch", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    waveforms_topic: str = "fleet.waveforms"  # "" for a fleet without waveforms
    readings_topic: str = "fleet.readings"
    episodes_topic: str = "fleet.episodes"
    dead_letter_topic: str = "fleet.rejected"
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str = ""
    password: SecretStr = SecretStr("")
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None


class InfluxSettings(Section):
    url: str = "http://127.0.0.1:8086"
    api: Literal["v1", "v2"] = "v1"
    database: str = "railwatch"
    retention_policy: str = ""
    org: str = ""
    username: str = ""
    password: SecretStr = SecretStr("")
    token: SecretStr = SecretStr("")
    ca_file: Path | None = None
