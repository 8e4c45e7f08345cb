"""What can be checked of the deployment files without a container engine, cluster or systemd."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from railwatch.connectors.settings_file import load_settings
from railwatch.schemas.settings import Settings

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE_TEXT = (DEPLOY / "compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE_TEXT)["services"]
PASSWORDS = set(re.findall(r"\$\{(\w+):\?", COMPOSE_TEXT))


def compose_config(variables):
    for client in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(client[0]):
            version = subprocess.run([*client, "version"], capture_output=True, text=True)
            if version.stdout.startswith("Docker Compose"):  # the retired version 1 differs
                break
    else:
        pytest.skip("the Docker Compose client is not installed")
    files = ["--file", DEPLOY / "compose.yaml", "--env-file", os.devnull]
    environment = {key: os.environ[key] for key in ("PATH", "HOME")} | variables
    command = [*client, *files, "config", "--format", "json"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_compose_accepts_the_file_only_with_passwords():
    accepted = compose_config(dict.fromkeys(PASSWORDS, "secret"))
    assert accepted.returncode == 0, accepted.stderr
    assert json.loads(accepted.stdout)["services"].keys() == SERVICES.keys()
    assert "set it in deploy/.env" in compose_config({}).stderr


@pytest.mark.parametrize("service", SERVICES.values(), ids=list(SERVICES))
def test_a_service_is_pinned_on_loopback_and_without_a_password(service):
    assert "build" in service or re.search(r":\d+\.\d+\.\d+$", service["image"])
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    for name, value in service.get("environment", {}).items():
        assert "PASSWORD" not in name or re.fullmatch(r"\$\{\w+:\?.*\}", value)
    for volume in service.get("volumes", []):
        assert not volume.startswith(".") or (DEPLOY / volume.split(":")[0]).is_dir()


def test_compose_gives_grafana_every_variable_of_its_data_source():
    (source,) = (DEPLOY.parent / "grafana/provisioning/datasources").iterdir()
    needed = set(re.findall(r"\$\{?([A-Z_]+)", source.read_text()))
    assert needed
    assert needed <= SERVICES["grafana"]["environment"].keys()


@pytest.mark.parametrize("name", ["worker", "simulator"])
def test_compose_gives_railwatch_valid_settings_and_commands(name, monkeypatch):
    for variable, value in SERVICES[name]["environment"].items():
        monkeypatch.setenv(variable, value)
    assert load_settings(Path(os.devnull)).kafka.brokers == "kafka:19092"
    command = [sys.executable, "-m", "railwatch", *SERVICES[name]["command"], "--help"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_kubernetes_probes_the_port_that_the_worker_serves():
    settings = load_settings(DEPLOY / "kubernetes/settings.toml")
    workers, *_ = yaml.safe_load_all((DEPLOY / "kubernetes/workers.yaml").read_text())
    (container,) = workers["spec"]["template"]["spec"]["containers"]
    assert container["ports"] == [{"name": "http", "containerPort": settings.worker.http_port}]
    assert container["livenessProbe"]["httpGet"] == {"path": "/live", "port": "http"}
    assert container["readinessProbe"]["httpGet"] == {"path": "/ready", "port": "http"}


def test_the_image_runs_unprivileged_on_the_default_port():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    assert re.search(r"^USER [1-9]\d*:", dockerfile, re.MULTILINE)
    assert f"EXPOSE {Settings().worker.http_port}" in dockerfile


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "railwatch-worker.service"
    text = (DEPLOY / "systemd" / unit.name).read_text()
    unit.write_text(text.replace("/opt/railwatch/bin/railwatch", sys.executable))
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0
    assert unit.name not in verdict.stderr
