"""Real Kafka and InfluxDB on loopback, kept in one directory.

with Stack(directory) as stack:     # on free ports; killed on leaving the block
    settings = stack.settings()
    stack.influx.kill()
    stack.influx.start()            # the same data and ports
"""

import json
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import SecretStr

from deploy.credentials import ADMIN, Credentials
from deploy.influx_server import InfluxServer
from deploy.kafka_server import KafkaServer
from deploy.server import free_ports
from railwatch.schemas.settings import Settings

LAYOUT_FILE = "stack.json"


class Stack:
    """The stack in `directory`. One that exists already keeps its ports and security."""

    def __init__(
        self, directory: Path, secure: bool = False, kafka_port: int = 0, influx_port: int = 0
    ) -> None:
        self.directory = directory = directory.resolve()
        layout_file = directory / LAYOUT_FILE
        if not layout_file.exists():
            ports = free_ports(5)
            layout = {
                "secure": secure,
                "kafka_ports": [kafka_port or ports[0], *ports[1:3]],
                "influx_ports": [influx_port or ports[3], ports[4]],
            }
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            layout_file.write_text(json.dumps(layout))
        saved = json.loads(layout_file.read_text())
        self.credentials = Credentials(directory / "credentials") if saved["secure"] else None
        self.kafka = KafkaServer(directory / "kafka", saved["kafka_ports"], self.credentials)
        self.influx = InfluxServer(directory / "influxdb", saved["influx_ports"], self.credentials)

    def start(self, detach: bool = False) -> None:
        """Starts both servers, or leaves neither running."""
        try:
            self.influx.launch(detach)
            self.kafka.start(detach)
            self.influx.wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        self.kafka.stop()
        self.influx.stop()

    def kill(self) -> None:
        self.kafka.kill()
        self.influx.kill()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def settings(self, username: str = ADMIN) -> Settings:
        """Default settings, but for the way to these servers."""
        return Settings(
            kafka=self.kafka.settings(username), influxdb=self.influx.settings(username)
        )


def write_settings(settings: Settings, path: Path) -> Path:
    """Saves what differs from the defaults as a settings file, secrets included."""
    values = settings.model_dump(exclude_defaults=True, exclude_none=True, by_alias=True)
    path.touch(mode=0o600)
    path.write_text(tomli_w.dumps(_as_toml(values)), encoding="utf-8")
    return path


def _as_toml(value: Any) -> Any:
    match value:
        case dict():
            return {str(key): _as_toml(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [_as_toml(item) for item in value]
        case SecretStr():
            return value.get_secret_value()
        case Path():
            return str(value)
    return value
