"""Settings that reach Kafka and InfluxDB.

A credential or certificate that the chosen protocol would ignore is refused, since its owner
believes the connection to be protected. No message repeats a value: any may hold a secret.
"""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_core import PydanticCustomError

from railwatch.schemas.base import Section

_ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>[0-9]{1,5}))?", re.ASCII)
_URL = re.compile(r"https?://(?P<address>[^/]+)(/[\w./~%-]*)?", re.ASCII)

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{0,249}$")]


class KafkaSettings(Section):
    brokers: str = "127.0.0.1:9092"  # comma-separated
    group: str = Field(default="railwatch", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    waveforms_topic: TopicName = "fleet.waveforms"  # "" for a fleet without waveforms
    readings_topic: TopicName = "fleet.readings"
    episodes_topic: TopicName = "fleet.episodes"
    dead_letter_topic: TopicName = Field(default="fleet.rejected", min_length=1)
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str = ""
    password: SecretStr = SecretStr("")
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @field_validator("brokers", mode="before")
    @classmethod
    def _as_hosts_and_ports(cls, brokers: object) -> str:
        listed = brokers if isinstance(brokers, list) else str(brokers).split(",")
        addresses = [_address(str(broker).strip()) for broker in listed]
        _require(addresses and all(addresses), "must be host:port, or several with commas between")
        return ",".join(f"{a['host']}:{a['port'] or 9092}" for a in addresses if a)

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if self.uses_sasl:
            _require(self.username and self.password, "SASL needs a username and a password")
        else:
            _require(
                not (self.username or self.password),
                'username and password need security_protocol = "SASL_SSL"',
            )
        _require(
            self.uses_tls or not (self.ca_file or self.cert_file or self.key_file),
            'ca_file, cert_file and key_file need security_protocol = "SSL" or "SASL_SSL"',
        )
        _require(self.cert_file or not self.key_file, "key_file needs cert_file")
        return self

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        inputs = [self.waveforms_topic, self.readings_topic]
        names = [name for name in (*inputs, self.episodes_topic, self.dead_letter_topic) if name]
        _require(len(set(names)) == len(names), "each of the four topics needs a name of its own")
        return self


class InfluxSettings(Section):
    url: str = "http://127.0.0.1:8086"
    api: Literal["v1", "v2"] = "v1"  # of writes: /write, or /api/v2/write
    database: str = Field(default="railwatch", min_length=1)  # on 2.x, the bucket
    retention_policy: str = ""
    org: str = ""
    username: str = ""
    password: SecretStr = SecretStr("")
    token: SecretStr = SecretStr("")
    ca_file: Path | None = None

    @field_validator("url")
    @classmethod
    def _is_safe_to_print(cls, url: str) -> str:
        _require(
            "@" not in url and "?" not in url,
            "must hold no credentials or query: set username and password, or token",
        )
        parts = _URL.fullmatch(url.strip())
        _require(parts and _address(parts["address"]), "must look like http://host:8086")
        return url.strip().rstrip("/")

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr) -> SecretStr:
        text = token.get_secret_value().strip()  # secrets made from files end in a line break
        _require(text.isascii() and text.isprintable(), "must be one line of ASCII")
        return SecretStr(text)

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        _require(bool(self.username) == bool(self.password), "username and password go together")
        _require(not (self.username and self.token), "set a token or a username, not both")
        _require(self.api == "v1" or not self.username, 'api = "v2" takes a token, not a username')
        _require(self.url.startswith("https:") or not self.ca_file, "ca_file needs an https url")
        return self


def _address(text: str) -> re.Match[str] | None:
    address = _ADDRESS.fullmatch(text)
    return address if address and int(address["port"] or 0) < 2**16 else None


def _require(condition: object, message: str) -> None:
    if not condition:
        raise PydanticCustomError("server_settings", message)
