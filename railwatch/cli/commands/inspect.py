"""`railwatch inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.file_options import Decimal, Encoding, SampleRate
from railwatch.cli.options import Json
from railwatch.cli.output import note, print_json, print_table, progress


def command(
    file: Annotated[Path, typer.Argument(help="A WAV, COMTRADE or delimited text file.")],
    as_json: Json = False,
    sample_rate: SampleRate = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Show a recording's channels, sample rate and length."""
    from railwatch.connectors.recordings import read_recording
    from railwatch.connectors.recordings.levels import channel_levels
    from railwatch.connectors.tables.options import TextOptions

    with progress(file.name) as advance:
        recording = read_recording(file, sample_rate, None, TextOptions(encoding, decimal), advance)
        levels = channel_levels(recording)
    stretches = recording.stretches
    if as_json:
        summary = {
            "file": str(file),
            "channels": recording.channels,
            "units": recording.units,
            "sample_rate_hz": recording.sample_rate_hz,
            "samples": recording.length,
            "duration_s": round(stretches[-1].end_s, 12),
            "line_frequency_hz": recording.line_frequency_hz,
            "levels": levels,
            "stretches": stretches,
        }
        print_json([summary])
    else:
        line = recording.line_frequency_hz
        print_table(
            ["#", "Channel", "Unit", "Rms", "Min", "Max", "Missing"],
            (
                (n, name, unit, *(f"{v:.5g}" for v in (lv.rms, lv.min, lv.max)), lv.missing or None)
                for n, (name, unit, lv) in enumerate(
                    zip(recording.channels, recording.units, levels, strict=True), 1
                )
            ),
        )
        print(
            f"{recording.length:,} samples at {recording.sample_rate_hz:,.10g} Hz, "
            f"{stretches[-1].end_s:.6g} s" + (f", on a {line:g} Hz line" if line else "")
        )
    if len(stretches) > 1:
        starts = ", ".join(f"{s.start_s:.9g} s ({s.sample_rate_hz:g} Hz)" for s in stretches[1:6])
        note(f"{file}: {len(stretches)} stretches; time jumps or the rate changes at {starts}")
    for message in recording.notes:
        note(f"{file}: {message}")
