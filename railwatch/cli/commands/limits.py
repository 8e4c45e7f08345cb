"""`railwatch limits`: a profile proposed from a healthy period."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.file_options import DateOrder, Decimal, Encoding, Timezone
from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, print_json, print_table, progress
from railwatch.schemas.errors import RailwatchError


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="Write the profile here.")],
    healthy: Annotated[
        Path | None, typer.Argument(help="A table of readings from a healthy period.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Or read the topics from this time, such as -7d.")
    ] = None,
    stop: Annotated[str | None, typer.Option("--to", help="With --from. Default: now.")] = None,
    vehicles: Annotated[
        list[str] | None, typer.Option("--vehicle", help="With --from. Repeat for several.")
    ] = None,
    profile: Annotated[
        Path | None,
        typer.Option(help="Keep this profile's tree, conditions and weights; set only its limits."),
    ] = None,
    config: Config = None,
    as_json: Json = False,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    timezone: Timezone = None,
) -> None:
    """Propose a ready-to-use profile from a healthy period of readings."""
    from railwatch.cli.moments import parse_period
    from railwatch.connectors.profiles import load_profile, save_profile
    from railwatch.connectors.readings_history import Period, read_period
    from railwatch.connectors.readings_table import read_readings
    from railwatch.connectors.settings_file import load_settings
    from railwatch.connectors.tables.errors import naming
    from railwatch.connectors.tables.options import TextOptions
    from railwatch.processors.health.column_names import ColumnNames
    from railwatch.processors.health.limits import FALSE_ALARM_SHARE, propose_profile
    from railwatch.processors.health.screening import without_unusual
    from railwatch.schemas.stream import NS_PER_S

    if bool(healthy) == bool(start) or (healthy and (stop or vehicles)):
        raise RailwatchError("give either a table, or a period of the topics such as --from -7d")
    if healthy and output.exists() and output.samefile(healthy):
        raise RailwatchError(f"{output}: the profile would overwrite the readings")
    settings = load_settings(config)
    window_ns = round(settings.health.window_s * NS_PER_S)
    template = load_profile(profile)
    names = ColumnNames([template])
    with progress("Reading") as advance:
        if healthy:
            options = TextOptions(encoding, decimal, date_order, timezone)
            code_for = names.match if profile else None
            batch = read_readings(healthy, options, code_for=code_for, note=note, progress=advance)
        else:
            period = Period(*parse_period(start or "", stop or "now"), vehicles or ())
            batch = read_period(settings, period, template.readings, note, advance)
    if not (healthy or vehicles):
        batch, unusual = without_unusual(batch)
        for vehicle, code in unusual.items():
            note(f"Vehicle {vehicle} is left out: its {code} is unlike the fleet's.")
    matched = tuple(names.match(column) or column for column in batch.codes)
    is_traction = not profile and sorted(matched) == sorted(template.readings)
    if is_traction:
        batch.codes = matched
        note("These are the built-in profile's indexes, so its tree and conditions are kept.")
    kept = template if profile or is_traction else None
    with naming(healthy) if healthy else nullcontext():
        proposal = propose_profile(batch, window_ns, output.stem[:200], kept)
    save_profile(proposal.profile, output)

    for code, reason in proposal.skipped.items():
        note(f"{code} {'keeps its limits' if kept else 'is left out'}: {reason}.")
    keys = ("code", "fail_low", "ideal_low", "ideal_high", "fail_high")
    rows = [{key: getattr(index, key) for key in keys} for index in proposal.profile.indexes]
    if as_json:
        print_json(rows)
    else:
        print_table(keys, (list(row.values()) for row in rows))
    note(
        f"Wrote {output} from {proposal.windows:,} windows. Of those held out in turn, "
        f"{proposal.false_alarm_share:.1%} were rated ordinary or below."
    )
    if proposal.false_alarm_share > FALSE_ALARM_SHARE:
        note("Parts of this period are unlike the rest: a longer one would give safer limits.")
    if settings.health.profile is None:
        note("To put it live, name it as `profile` under [health] and restart the workers.")
