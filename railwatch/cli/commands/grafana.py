"""`railwatch grafana`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.options import Config
from railwatch.cli.output import note
from railwatch.schemas.errors import RailwatchError

command = typer.Typer(help="Dashboards and alert rules for Grafana.", no_args_is_help=True)


@command.command()
def export(
    directory: Annotated[Path, typer.Argument(help="Gets dashboards/ and provisioning/.")],
    datasource_uid: Annotated[
        str | None, typer.Option(help="Use this InfluxQL data source, and provision none.")
    ] = None,
    influx_url: Annotated[
        str | None, typer.Option(help="InfluxDB as Grafana reaches it. Default: influxdb.url.")
    ] = None,
    dashboards_path: Annotated[
        str | None, typer.Option(help="Where Grafana will find dashboards/. Default: in DIRECTORY.")
    ] = None,
    folder: Annotated[
        str | None, typer.Option(help="The folder in Grafana. Default: Railwatch.")
    ] = None,
    silent_hours: Annotated[
        int | None, typer.Option(min=1, max=720, help="Page after this silence. Default: 72.")
    ] = None,
    lag_records: Annotated[
        int | None, typer.Option(min=1, help="Page for a worker this far behind. Default: 10000.")
    ] = None,
    config: Config = None,
) -> None:
    """Write the dashboards, alert rules and data source as Grafana's provisioning files."""
    from railwatch.connectors.grafana_files import (
        Installation,
        dashboard_files,
        provisioning_files,
        write_files,
    )
    from railwatch.connectors.settings_file import load_settings

    if datasource_uid is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", datasource_uid):
        raise RailwatchError("--datasource-uid: a uid is 1 to 40 letters, digits, '-' and '_'")
    if datasource_uid and influx_url:
        raise RailwatchError("--influx-url is for a new data source: drop it, or --datasource-uid")
    settings = load_settings(config)
    chosen: dict = {
        "datasource_uid": datasource_uid,
        "influx_url": influx_url,
        "folder": folder,
        "silent_hours": silent_hours,
        "lag_records": lag_records,
    }
    installation = Installation(
        dashboards_path or str(directory.resolve() / "dashboards"),
        **{name: value for name, value in chosen.items() if value},
    )
    files = dashboard_files(settings, installation) | provisioning_files(settings, installation)
    write_files(directory, files)
    note(
        f"Wrote {len(files)} files. Copy what is in {directory / 'provisioning'} to Grafana's "
        "provisioning folder, and restart it."
    )
