from pathlib import Path
from typing import Annotated, Literal

import typer

from railwatch.cli.evaluation_output import Channels, Folders, folder_of, show_evaluation
from railwatch.cli.file_options import Decimal, Encoding, SampleRate
from railwatch.cli.options import Json, Report
from railwatch.cli.output import note, progress
from railwatch.schemas.errors import RailwatchError


def command(
    folder: Folders,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    window_samples: Annotated[
        int | None, typer.Option(help="Samples in a window. Default: chosen from the recordings.")
    ] = None,
    method: Annotated[
        Literal["default", "paper"], typer.Option(help="`paper` is the published method.")
    ] = "default",
    omega: Annotated[
        float | None,
        typer.Option(min=0, max=10, help="Morlet frequency of --method paper. Default: 0.75."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For all that is random.")] = 0,
    channels: Channels = None,
    sample_rate: SampleRate = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Train a model on your own labelled recordings.

    With only healthy recordings, the model tells normal from unknown.
    """
    if omega is not None and method != "paper":
        raise RailwatchError("--omega is for --method paper")
    if output.is_dir():
        raise RailwatchError(f"{output} is a folder; -o takes the name of the model file")

    from railwatch.connectors.model_files import save_trained_model
    from railwatch.training.labelled import read_set
    from railwatch.training.paper_method import OMEGA
    from railwatch.training.trainer import train

    notes: list[str] = []
    with progress("Reading") as advance:
        data = read_set(folder_of(folder, sample_rate, channels, encoding, decimal), notes, advance)
    for message in notes:
        note(message)
    with progress("Training") as advance:
        omega = OMEGA if omega is None else omega
        model, validation = train(data, window_samples, method, seed, omega, advance)
    save_trained_model(model, output)
    show_evaluation(output, model.card, validation, json, report)
    note(f"wrote {output}")
