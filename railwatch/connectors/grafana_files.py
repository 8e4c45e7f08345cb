"""The files that provision Grafana, fitted to an operator's settings."""

import json
import re
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import yaml

from railwatch.connectors.grafana_alerts import alert_rules, provisioned
from railwatch.schemas.servers import InfluxSettings
from railwatch.schemas.settings import Settings

DATASOURCE_UID = "railwatch"
# The shortest interval of each kind of panel: one window, as the default settings have it.
HEALTH_INTERVAL = "60s"
WAVEFORM_INTERVAL = "1s"

_MEASUREMENTS = re.compile(r'(?<=FROM )"\w+"(?:, "\w+")*')


@dataclass(frozen=True)
class Installation:
    dashboards_path: str  # as Grafana sees it
    influx_url: str = ""  # as Grafana reaches it, where that differs from the settings
    datasource_uid: str = ""  # of a data source that exists already
    folder: str = "Railwatch"
    silent_hours: float = 72  # a spare train may stand for a weekend
    lag_records: int = 10_000


def provisioning_files(settings: Settings, installation: Installation) -> dict[str, str]:
    """Each file's text by its path. None touches contact points or notification policies."""
    uid = installation.datasource_uid or DATASOURCE_UID
    folder = _literal(installation.folder)
    rules = alert_rules(settings.episodes.mute, installation.silent_hours, installation.lag_records)
    group = {"name": "railwatch", "folder": folder, "interval": "30s"}
    provider = {"name": "railwatch", "type": "file", "folder": folder}
    documents: dict[str, dict[str, Any]] = {
        "alerting": {"groups": [group | {"rules": [provisioned(rule, uid) for rule in rules]}]},
        "dashboards": {
            "providers": [provider | {"options": {"path": _literal(installation.dashboards_path)}}]
        },
    }
    if not installation.datasource_uid:
        url = installation.influx_url or settings.influxdb.url
        documents["datasources"] = {"datasources": [_datasource(settings.influxdb, url)]}
    return {
        f"provisioning/{kind}/railwatch.yaml": yaml.safe_dump(
            {"apiVersion": 1} | _fitted(document, settings, uid),
            sort_keys=False,
            allow_unicode=True,
            width=100,
        )
        for kind, document in documents.items()
    }


def dashboard_files(settings: Settings, installation: Installation) -> dict[str, str]:
    package = Path(__file__).parents[1]
    # A wheel carries them inside the package, and a checkout beside it.
    files = sorted(package.glob("dashboards/*.json")) or sorted(
        package.parent.glob("grafana/dashboards/*.json")
    )
    uid = installation.datasource_uid or DATASOURCE_UID
    boards = {file.name: _fitted(json.loads(file.read_bytes()), settings, uid) for file in files}
    return {
        f"dashboards/{name}": json.dumps(board, indent=2) + "\n" for name, board in boards.items()
    }


def write_files(directory: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")


def _literal(text: str) -> str:
    """Grafana would take a lone `$` for an environment variable."""
    return text.replace("$", "$$")


def _datasource(influx: InfluxSettings, url: str) -> dict[str, Any]:
    """Grafana gets a reader's credentials from its own environment, never the worker's."""
    options: dict[str, Any] = {"dbName": _literal(influx.database), "httpMode": "POST"}
    login: dict[str, Any]
    if influx.api == "v2" or influx.token:
        options["httpHeaderName1"] = "Authorization"
        login = {"secureJsonData": {"httpHeaderValue1": "Token $INFLUXDB_READ_TOKEN"}}
    else:
        password = {"password": "$INFLUXDB_READ_USER_PASSWORD"}
        login = {"user": "$INFLUXDB_READ_USER", "secureJsonData": password}
    if influx.ca_file:
        options["tlsAuthWithCACert"] = True
        login["secureJsonData"]["tlsCACert"] = "$INFLUXDB_CA_CERTIFICATE"
    identity = {"name": "Railwatch", "uid": DATASOURCE_UID, "type": "influxdb", "access": "proxy"}
    return {**identity, "url": _literal(url), "jsonData": options, **login}


def _fitted(node: Any, settings: Settings, uid: str) -> Any:
    """`node` with the data source, retention policy and window lengths of these settings."""
    if isinstance(node, list):
        return [_fitted(item, settings, uid) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _fitted(value, settings, uid) for key, value in node.items()}
    if node.get("type") == "datasource":
        node["current"] = {"text": uid, "value": uid}
    if node.get("rawQuery") and (policy := settings.influxdb.retention_policy):
        prefix = json.dumps(policy, ensure_ascii=False) + "."
        node["query"] = _MEASUREMENTS.sub(
            lambda names: ", ".join(prefix + name for name in names[0].split(", ")), node["query"]
        )
    # An interval shorter than a window would be drawn as a gap.
    if node.get("interval") == HEALTH_INTERVAL:
        node["interval"] = f"{ceil(settings.health.window_s)}s"
    elif node.get("interval") == WAVEFORM_INTERVAL:
        units = (settings.diagnosis, *settings.diagnosis.rules)
        node["interval"] = f"{ceil(max(unit.window_s for unit in units))}s"
    return node
