import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest

from deploy.influx_server import InfluxServer
from deploy.provision import fresh_settings
from deploy.server import StartFailed, Unavailable, free_ports
from deploy.stack import Stack
from railwatch.connectors import kafka
from railwatch.connectors.influx import Influx
from tests.servers import unavailable


def test_killed_servers_come_back_with_their_data(own_stack):
    settings = fresh_settings(own_stack, "kept")
    topic = settings.kafka.readings_topic
    Influx(settings.influxdb).write(["m value=1i 1"])
    with closing(kafka.producer(settings.kafka)) as producer:
        producer.send(topic, b"before", partition=0).get(30)
        Stack(own_stack.directory).kill()  # as another program would
        assert (own_stack.kafka.pid, own_stack.influx.pid) == (None, None)
        during = producer.send(topic, b"during", partition=0)
        own_stack.start()
        assert during.get(60).offset == 1
    assert Influx(settings.influxdb).query("SELECT value FROM m") == [{"time": 1, "value": 1}]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_every_port_is_on_loopback(stack):
    servers = (stack.kafka, stack.influx)
    held = {
        link.readlink().name
        for server in servers
        for link in Path(f"/proc/{server.pid}/fd").iterdir()
        if link.is_socket()
    }
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    rows = [line.split() for line in tables.splitlines()]
    hosts = [row[1][:-5] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held]
    assert hosts == ["0100007F"] * 5


def test_a_taken_port_is_named(tmp_path):
    ports = free_ports(2)
    with socket.create_server(("127.0.0.1", ports[0])), pytest.raises(StartFailed, match="in use"):
        InfluxServer(tmp_path, ports, None).start()


def test_a_missing_program_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("deploy.server.CACHE", tmp_path)
    with pytest.raises(Unavailable, match="apt-get install influxdb"):
        Stack(tmp_path).start()


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_a_missing_server_is_a_skip_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(BaseException, match="no java") as raised:
        unavailable("no java")
    assert raised.type is outcome
