"""`railwatch diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.file_options import Decimal, Encoding, SampleRate
from railwatch.cli.options import Config, Json, Report
from railwatch.cli.output import note, print_json


def command(
    files: Annotated[list[Path], typer.Argument(help="WAV, COMTRADE or delimited text files.")],
    nominal_voltage: Annotated[
        float | None,
        typer.Option(help="Rms of one channel, in the unit it was recorded in. Default: 220 V."),
    ] = None,
    nominal_frequency: Annotated[
        float | None, typer.Option(help="In Hz. Default: the file's own, else 50.")
    ] = None,
    channels: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="Names or numbers. Default: the phase voltages."),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A model from `railwatch train`.")] = None,
    report: Report = None,
    config: Config = None,
    as_json: Json = False,
    sample_rate: SampleRate = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Diagnose recorded waveforms, window by window."""
    from railwatch.cli.diagnosis_views import diagnosis_lines, print_diagnoses
    from railwatch.cli.file_runs import FileRun
    from railwatch.connectors.recordings import distinct_recordings, read_recording
    from railwatch.connectors.settings_file import load_settings
    from railwatch.connectors.tables.options import TextOptions
    from railwatch.replay.diagnose_files import FileDiagnoser

    fleet = load_settings(config)
    settings = fleet.diagnosis.resolved()
    if model:
        settings = settings.model_copy(update={"model": model})
    diagnoser = FileDiagnoser(
        settings, nominal_voltage, nominal_frequency, channels.split(",") if channels else None
    )
    options = TextOptions(encoding, decimal)
    run = FileRun(distinct_recordings(files))
    results, entries = [], []
    for result in run.each(
        lambda path, reading, working: diagnoser.diagnose(
            read_recording(path, sample_rate, None, options, reading), working
        )
    ):
        if report:
            from railwatch.report.recordings import recording_entry

            entries.append(recording_entry(result, fleet.episodes))
        if as_json:
            print_json(diagnosis_lines(result))
        else:
            results.append(result)
    if results:
        print_diagnoses(results)
    if report and entries:
        from railwatch.report.recordings import write_diagnosis_report

        write_diagnosis_report(report, entries, run.failures)
        note(f"wrote {report}")
    run.finish()
