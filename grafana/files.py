"""Every generated file in this folder."""

import json

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana import fleet, inverter, pipeline, vehicle
from railwatch.connectors.grafana_files import Installation, provisioning_files
from railwatch.schemas.servers import InfluxSettings
from railwatch.schemas.settings import Settings

# As deploy/compose.yaml lays things out.
SETTINGS = Settings(influxdb=InfluxSettings(url="http://influxdb:8086"))
INSTALLATION = Installation(dashboards_path="/etc/grafana/railwatch")


def generated_files() -> dict[str, str]:
    """Each file's text, by its path within this folder."""
    boards = [module.build().build() for module in (fleet, vehicle, inverter, pipeline)]
    return provisioning_files(SETTINGS, INSTALLATION) | {
        f"dashboards/{board.uid}.json": json.dumps(board, cls=JSONEncoder, indent=2) + "\n"
        for board in boards
    }
