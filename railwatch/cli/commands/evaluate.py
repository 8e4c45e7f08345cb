from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.evaluation_output import Channels, Folders, folder_of, show_evaluation
from railwatch.cli.file_options import Decimal, Encoding, SampleRate
from railwatch.cli.options import Json, Report
from railwatch.cli.output import progress


def command(
    model: Annotated[Path, typer.Argument(help="A file from `railwatch train`.")],
    folder: Folders,
    channels: Channels = None,
    sample_rate: SampleRate = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Score a trained model on labelled recordings that it has not seen."""
    from railwatch.connectors.model_files import load_trained_model
    from railwatch.training.evaluation import evaluate

    trained, _ = load_trained_model(model)
    recordings = folder_of(folder, sample_rate, channels, encoding, decimal)
    with progress("Evaluating") as advance:
        evaluation = evaluate(trained, recordings, advance)
    show_evaluation(model, trained.card, evaluation, json, report)
