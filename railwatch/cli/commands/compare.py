"""`railwatch compare`."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, print_json, print_table, progress

if TYPE_CHECKING:
    from railwatch.connectors.queries_compare import Difference

_NAMED_VEHICLES = 10


def command(
    run_a: Annotated[str, typer.Argument(help="A run, such as live.")],
    run_b: Annotated[str, typer.Argument(help="The run to compare it with.")],
    start: Annotated[
        str | None, typer.Option("--from", help="Such as -7d. Default: once both runs have begun.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", help="Default: until either run has ended.")
    ] = None,
    vehicles: Annotated[
        list[str] | None,
        typer.Option("--vehicle", help="Repeat for several. Default: those that both runs have."),
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Show where two runs differ: in waveform verdicts, health levels and episodes."""
    from railwatch.cli.moments import parse_moment
    from railwatch.connectors.influx import Influx
    from railwatch.connectors.queries_compare import Comparison
    from railwatch.connectors.settings_file import load_settings
    from railwatch.schemas.times import format_time

    now_ns = time.time_ns()
    start_ns, end_ns = (parse_moment(text, now_ns) if text else None for text in (start, end))
    totals: list[Difference] = []
    with Influx(load_settings(config).influxdb) as influx, progress("Comparing") as advance:
        comparison = Comparison(influx, (run_a, run_b), vehicles or (), start_ns, end_ns)
        for done, source in enumerate(comparison.sources, 1):
            totals += _totals(comparison.differences(source), as_json)
            advance(done, len(comparison.sources))
    if totals and not as_json:
        print_table(
            ("vehicle", "kind", "source", run_a, run_b, "results", "first", "last"),
            map(_row, totals),
        )
    since, until = map(format_time, (comparison.span[0], comparison.span[1] - 1))
    differing = sum(total.count for total in totals)
    note(f"{differing:,} of {comparison.compared:,} results differ, from {since} to {until}.")
    if names := comparison.left_out:
        more = f" and {len(names) - _NAMED_VEHICLES} more" * (len(names) > _NAMED_VEHICLES)
        note(f"Left out, as only one run has them: {', '.join(names[:_NAMED_VEHICLES])}{more}.")


def _totals(differences: "Iterable[Difference]", print_each: bool) -> "Iterable[Difference]":
    """One source's differences, added up by how the runs disagree."""
    totals: dict[object, Difference] = {}
    for found in differences:
        if print_each:
            print_json([_record(found)])
        total = totals.setdefault((found.a, found.b), found)
        if total is not found:
            total.count += found.count
            total.last_ns = found.last_ns
    return totals.values()


def _record(found: "Difference") -> dict[str, object]:
    from railwatch.schemas.times import format_time

    names = ("vehicle", "kind", "source", "a", "b", "count")
    times = {"first": format_time(found.first_ns), "last": format_time(found.last_ns)}
    return {name: getattr(found, name) for name in names} | times


def _row(total: "Difference") -> list[object]:
    return ["(none)" if cell is None else cell for cell in _record(total).values()]
