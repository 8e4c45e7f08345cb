"""Pages on a model's accuracy, and on the published experiment."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from railwatch.report.charts import Chart, log_axis
from railwatch.report.page import write_page
from railwatch.schemas.trained_model import Evaluation, ModelCard

if TYPE_CHECKING:
    from railwatch.training.paper_experiment import Outcome


def write_evaluation_report(path: Path, name: str, card: ModelCard, evaluation: Evaluation) -> None:
    write_page(path, "evaluation.html", name=name, card=card, evaluation=evaluation)


def write_experiment_report(
    path: Path, outcomes: Sequence["Outcome"], table: Sequence[Sequence[str]], notes: Sequence[str]
) -> None:
    """The first row of `table` is its header."""
    write_page(path, "experiment.html", table=table, notes=notes, charts=_curves(outcomes))


def _curves(outcomes: Sequence["Outcome"]) -> list[Chart]:
    points = [point for one in outcomes for point in one.error_curve.items()]
    points += [(one.published_epochs, one.target_error) for one in outcomes]
    epochs, errors = zip(*points, strict=True)
    x = log_axis("Epoch", min(epochs), max(epochs))
    y = log_axis("Error, median of the seeds", min(errors), max(errors))
    charts = {one.signals: Chart(f"{one.signals} signals", x, y, height_px=260) for one in outcomes}
    for outcome in outcomes:
        chart, curve = charts[outcome.signals], outcome.error_curve
        style, label = ("line0", "with PCA") if outcome.pca else ("line1", "without PCA")
        chart.line(list(curve), list(curve.values()), style, label)
        end = [outcome.published_epochs], [outcome.target_error]
        chart.line(*end, f"{style} end", f"published end, {label}")
    return list(charts.values())
