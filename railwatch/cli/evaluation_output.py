"""What `train` and `evaluate` share: their options, and how they show a result."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from railwatch.cli.output import note, plain, print_json, print_table

if TYPE_CHECKING:
    from railwatch.schemas.trained_model import Confusion, Evaluation, ModelCard
    from railwatch.training.labelled import Folder

Folders = Annotated[
    Path, typer.Argument(metavar="DIR", help="Holds a folder of recordings for each class.")
]
Channels = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="The channels to use, by name or number. Default: all."),
]

_MISSES_SHOWN = 5


def folder_of(
    path: Path,
    sample_rate_hz: float | None,
    channels: str | None,
    encoding: str | None,
    decimal: Literal["point", "comma"] | None,
) -> "Folder":
    from railwatch.connectors.tables.options import TextOptions
    from railwatch.training.labelled import Folder

    names = channels.split(",") if channels else None
    return Folder(path, sample_rate_hz, names, TextOptions(encoding, decimal))


def show_evaluation(
    model: Path, card: "ModelCard", evaluation: "Evaluation", json: bool, report: Path | None
) -> None:
    confusion = evaluation.confusion
    if json:
        summary = {
            "model": str(model),
            "accuracy": confusion.accuracy,
            "windows": confusion.windows,
            "basis": evaluation.basis,
            "classes": confusion.classes,
            "labels": confusion.labels,
            "confusion": confusion.counts,
            "misses": evaluation.misses,
            "notes": evaluation.notes,
            "sample_rate_hz": card.sample_rate_hz,
            "window_samples": card.window_samples,
            "channels": card.channels,
            "provenance": card.provenance,
        }
        print_json([summary])
    else:
        print(plain("; ".join(f"{name}: {value}" for name, value in card.facts().items())))
        if confusion.windows:
            _print_confusion(confusion)
            for miss in evaluation.misses[:_MISSES_SHOWN]:
                wrong = f"{miss.wrong} of {miss.windows} wrong, mostly {miss.mistaken_for}"
                print(plain(f"{miss.file}: {wrong}"))
            score = f"{confusion.accuracy:.1%} of {confusion.windows} windows"
            print(plain(f"Accuracy: {score} ({evaluation.basis})"))
    for message in evaluation.notes:
        note(message)
    if report:
        from railwatch.report.evaluation import write_evaluation_report

        write_evaluation_report(report, model.name, card, evaluation)
        note(f"wrote {report}")


def _print_confusion(confusion: "Confusion") -> None:
    """A matrix where it fits a terminal, else a list of each class's mistakes."""
    as_matrix = sum(len(label) + 3 for label in confusion.labels) < 100
    rows = []
    for name, expected, counts, right in zip(
        confusion.classes, confusion.expected, confusion.counts, confusion.right, strict=True
    ):
        pairs = sorted(zip(counts, confusion.labels, strict=True), key=lambda pair: -pair[0])
        wrong = ", ".join(f"{label} ({n})" for n, label in pairs if n and label != expected)
        cells = [count or "." for count in counts] if as_matrix else [sum(counts), wrong]
        rows.append([name, f"{right / sum(counts):.0%}", *cells])
    headers = confusion.labels if as_matrix else ("windows", "mistaken for")
    print_table(["true class", "right", *headers], rows)
