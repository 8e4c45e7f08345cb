import re
from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, print_json, progress
from railwatch.schemas.errors import RailwatchError

Option = typer.Option


def command(
    start: Annotated[
        str, Option("--from", help="Event time: RFC 3339, a date, or one like -7d. UTC by default.")
    ],
    stop: Annotated[str, Option("--to", help="The end of the range.")] = "now",
    run: Annotated[
        str, Option(help="The run to write. Another model or profile needs a name of its own.")
    ] = "live",
    vehicle: Annotated[
        list[str] | None, Option(help="Only this vehicle. May be repeated.", show_default=False)
    ] = None,
    jobs: Annotated[int, Option(min=1, help="Processes, each on one partition at a time.")] = 1,
    shard: Annotated[str, Option(help="2/3 takes the second of three machines' shares.")] = "1/1",
    rate: Annotated[float | None, Option(min=1, help="Records a second, at most.")] = None,
    restart: Annotated[
        bool, Option("--restart", help="Start again, not where the same command was interrupted.")
    ] = False,
    state_dir: Annotated[Path, Option(help="Where progress is kept until the end.")] = Path(
        "~/.cache/railwatch/backfill"
    ),
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Score Kafka's history again, to repair the live results or to make a new run."""
    from railwatch.cli.moments import parse_period
    from railwatch.connectors.influx import Influx
    from railwatch.connectors.models import load_models
    from railwatch.connectors.settings_file import load_settings
    from railwatch.replay.backfill import run_backfill
    from railwatch.replay.backfill_partition import Replayer
    from railwatch.replay.backfill_plan import plan_backfill
    from railwatch.replay.backfill_progress import Progress
    from railwatch.schemas.backfill import BackfillRequest
    from railwatch.schemas.times import format_time

    vehicles = tuple(sorted(vehicle or ()))
    request = BackfillRequest(*parse_period(start, stop), run, vehicles, _shard(shard))
    if not re.fullmatch(r"[\w.-]{1,64}", run):
        raise RailwatchError("--run takes up to 64 letters, digits, dots, dashes and underscores")
    settings = load_settings(config)
    models = load_models(settings)
    with Influx(settings.influxdb) as influx:
        influx.ensure_database()

    fingerprints = [models.fingerprint(kind) for kind in settings.pipeline_topics()]
    identity = start, stop, run, vehicles, shard, settings.kafka, settings.influxdb, fingerprints
    saved = Progress(state_dir.expanduser(), identity)
    if interrupted := saved.interrupted() if not restart else None:
        request = interrupted
        note(f"resuming {format_time(request.from_ns)} to {format_time(request.to_ns)}")
    replays = plan_backfill(settings, models, request, note)
    if not interrupted:
        saved.begin(request)
    jobs = max(1, min(jobs, len(replays)))
    replayer = Replayer(settings, request, saved, rate and rate / jobs, note)
    with progress("Backfilling") as on_progress:
        tally = run_backfill(replayer, models, replays, jobs, on_progress)
    # One shard of several, or the rest of an interrupted run, may rightly have nothing to do.
    if not (tally.points_written or tally.points_dropped or interrupted or request.shard[1] > 1):
        whose = f" of vehicle {' or '.join(map(repr, vehicles))}" * bool(vehicles)
        raise RailwatchError(
            f"Kafka holds no whole window{whose} from {format_time(request.from_ns)} to "
            f"{format_time(request.to_ns)}, so nothing was written"
            + f"; {tally.rejected:,} records were rejected"
            * bool(tally.rejected)
        )
    if as_json:
        print_json([tally])
        return
    print(
        f"Wrote {tally.points_written:,} points to run {run}. Records: {tally.used:,} used, "
        f"{tally.duplicates:,} duplicate, {tally.rejected:,} rejected."
    )
    if tally.points_dropped:
        note(f"{tally.points_dropped:,} points were beyond InfluxDB's retention, or refused")


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise RailwatchError(f"--shard {text} is not like 2/3, the second of three shares")
    return int(found[1]), int(found[2])
