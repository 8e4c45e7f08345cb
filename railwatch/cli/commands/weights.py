"""`railwatch weights`: a profile's index weights by each method."""

from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.file_options import DateOrder, Decimal, Encoding, Timezone
from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, print_json, print_table, progress
from railwatch.schemas.errors import RailwatchError


def command(
    readings: Annotated[
        Path | None, typer.Argument(help="Refit the entropy and grey weights to this table.")
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(help="Default: the settings' profile, or the built-in one.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw a chart: .png, .svg or .pdf.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Freeze these weights in a profile here.")
    ] = None,
    config: Config = None,
    as_json: Json = False,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    timezone: Timezone = None,
) -> None:
    """Show the AHP, entropy and grey weights of each index, and their combination."""
    from railwatch.connectors.profiles import load_profile, save_profile
    from railwatch.connectors.settings_file import load_settings
    from railwatch.processors.health.weights import weight_rows

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise RailwatchError(f"{plot}: a plot is a .png, .svg or .pdf file")
    if readings and output and output.exists() and output.samefile(readings):
        raise RailwatchError(f"{output}: the profile would overwrite the readings")
    chosen = load_profile(profile or load_settings(config).health.profile)
    if readings:
        from railwatch.connectors.readings_table import read_readings
        from railwatch.connectors.tables.options import TextOptions
        from railwatch.processors.health.column_names import ColumnNames
        from railwatch.processors.health.refit import refitted

        with progress(readings.name) as advance:
            batch = read_readings(
                readings,
                TextOptions(encoding, decimal, date_order, timezone),
                code_for=ColumnNames([chosen]).match,
                note=note,
                progress=advance,
            )
        chosen = refitted(chosen, batch, note)

    rows = weight_rows(chosen)
    if as_json:
        print_json(rows)
    else:
        print_table(
            ("component", "code", "name", "AHP", "entropy", "grey", "combined", "in the system"),
            (
                [row.component, row.code, row.name]
                + [
                    None if weight is None else f"{weight:.4f}"
                    for weight in (row.ahp, row.entropy, row.grey, row.combined, row.system)
                ]
                for row in rows
            ),
            title=f"Weights of profile {chosen.name}",
        )
    if any(row.entropy is None for row in rows) and not readings:
        note("Name a table of readings to fit the entropy and grey weights that are missing.")
    if plot:
        from railwatch.cli.weights_plot import draw_weights

        draw_weights(rows, plot)
        note(f"Wrote {plot}")
    if output:
        save_profile(chosen, output)
        note(f"Wrote {output}")
