"""`railwatch simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, print_json, print_table, progress

if TYPE_CHECKING:
    from railwatch.schemas.settings import Settings
    from railwatch.simulation.fleet import Fleet


def command(
    vehicles: Annotated[int, typer.Option(help="How many.")] = 12,
    duration: Annotated[
        str | None, typer.Option(help="Such as 90s, 20m or 2d. Default: 5m, or 2h for --files.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="Such as -6h or a date. Default: so that it ends now.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Then go on in real time.")] = False,
    files: Annotated[
        Path | None, typer.Option(help="Write sample files to this folder, and need no server.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same fleet.")] = 0,
    faulty: Annotated[float, typer.Option(help="Share of vehicles with a fault, 0 to 1.")] = 0.5,
    only: Annotated[
        Literal["waveforms", "readings"] | None, typer.Option(help="Send this kind alone.")
    ] = None,
    waveform_vehicles: Annotated[
        int | None, typer.Option(min=0, help="Only so many send waveforms.")
    ] = None,
    drives: Annotated[int, typer.Option(help="Drives on each vehicle.")] = 1,
    reading_period: Annotated[
        float | None, typer.Option(help="Seconds. Default: 1, or 10 for --files.")
    ] = None,
    chunk: Annotated[float, typer.Option(help="Seconds of waveform in a message.")] = 1.0,
    sample_rate: Annotated[float, typer.Option(help="Hertz.")] = 4096.0,
    encoding: Annotated[
        Literal["int16", "float32", "json"], typer.Option(help="Of waveform messages.")
    ] = "int16",
    tunnels: Annotated[bool, typer.Option(help="Lose the signal, then upload late.")] = True,
    prefix: Annotated[str, typer.Option(help="Of the vehicles' names.")] = "SIM",
    partitions: Annotated[
        int | None, typer.Option(min=1, help="Of a topic that has to be created.")
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Send a fleet with planted faults to Kafka, or write sample files. Prints the faults."""
    import time

    from railwatch.cli.moments import parse_moment
    from railwatch.connectors.settings_file import load_settings
    from railwatch.schemas.errors import RailwatchError
    from railwatch.schemas.stream import KINDS, NS_PER_S
    from railwatch.simulation.fleet import DEFAULT_START_NS, Fleet

    if files and (live or only):
        raise RailwatchError("--files goes with neither --live nor --only")
    settings = load_settings(config)
    kinds = [kind for kind in KINDS if only in (None, kind) and settings.native_topic(kind)]
    if not (kinds or files):
        raise RailwatchError(f"the settings name no topic for {only or 'waveforms or readings'}")

    now_ns = time.time_ns() // NS_PER_S * NS_PER_S
    duration_s = _seconds(duration or ("2h" if files else "5m"))
    start_ns = DEFAULT_START_NS if files else now_ns - round(duration_s) * NS_PER_S
    if start:
        start_ns = parse_moment(start, now_ns)
    if not (files or live) and start_ns + (duration_s - 1) * NS_PER_S > time.time_ns():
        raise RailwatchError("that run ends in the future: start earlier, or add --live")
    fleet = Fleet(
        vehicles=vehicles,
        duration_s=duration_s,
        start_ns=start_ns,
        seed=seed,
        faulty_share=faulty,
        kinds=["readings"] if files else kinds,
        waveform_vehicles=waveform_vehicles,
        drives=drives,
        reading_period_s=(10 if files else 1) if reading_period is None else reading_period,
        chunk_s=chunk,
        sample_rate_hz=sample_rate,
        encoding=encoding,
        nominal_voltage_v=settings.diagnosis.nominal_voltage_v,
        nominal_frequency_hz=settings.diagnosis.nominal_frequency_hz,
        tunnels=tunnels,
        prefix=prefix,
        endless=live,
    )
    if files:
        from railwatch.simulation.sample_files import write_sample_files

        write_sample_files(fleet, files)
        _print_truth(fleet, as_json)
        note(f"Wrote fleet.csv, healthy.csv, recordings/, train/ and test/ to {files}.")
    else:
        _send(fleet, settings, partitions, as_json)


def _seconds(text: str) -> float:
    from railwatch.cli.moments import parse_moment
    from railwatch.schemas.errors import RailwatchError
    from railwatch.schemas.stream import NS_PER_S

    try:
        return parse_moment(f"+{text}{'s' * text[-1].isdigit()}", 0) / NS_PER_S
    except RailwatchError:
        raise RailwatchError(f"{text!r} is not a duration: write 90s, 20m, 6h or 2d") from None


def _send(fleet: "Fleet", settings: "Settings", partitions: int | None, as_json: bool) -> None:
    import signal
    from contextlib import suppress

    from railwatch.schemas.stream import NS_PER_MS
    from railwatch.simulation.publish import create_topics, publish

    create_topics(fleet, settings, partitions)
    _print_truth(fleet, as_json)
    if fleet.endless:
        note("Sending in real time. Stop with Ctrl-C.")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            publish(fleet, settings)
        return
    start_ms = fleet.start_ns // NS_PER_MS
    with progress("Sending") as advance:
        sent = publish(fleet, settings, lambda ms: advance(ms - start_ms, fleet.duration_s * 1000))
    counts = [f"{sent[kind]:,} messages to {settings.native_topic(kind)}" for kind in fleet.kinds]
    note(f"Sent {' and '.join(counts)}.")


def _print_truth(fleet: "Fleet", as_json: bool) -> None:
    from railwatch.schemas.times import format_time

    rows = [
        {
            "vehicle": fault.vehicle,
            "unit": fault.unit,
            "kind": fault.kind,
            "fault": fault.fault,
            "pattern": fault.pattern,
            "index": fault.index,
            "level": fault.level,
            "start": format_time(fault.start_ns),
            "end": fault.end_ns and format_time(fault.end_ns),
            "raises_episode": fault.raises_episode,
        }
        for fault in fleet.truth
    ]
    if as_json:
        print_json(rows)
    elif rows:
        columns = ["vehicle", "unit", "fault", "pattern", "index", "level", "start"]
        cells = [
            [*(row[name] for name in columns), "yes" if row["raises_episode"] else "no"]
            for row in rows
        ]
        print_table([*columns, "episode"], cells, "Planted faults")
    else:
        note("No faults are planted.")
