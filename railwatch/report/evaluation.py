"""Self-contained pages on a model's accuracy, and on the published experiment."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from railwatch.schemas.trained_model import Evaluation, ModelCard

if TYPE_CHECKING:
    from railwatch.training.paper_experiment import Outcome

_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters["percent"] = "{:.1%}".format


def write_evaluation_report(path: Path, name: str, card: ModelCard, evaluation: Evaluation) -> None:
    _write(path, "evaluation.html", name=name, card=card, evaluation=evaluation)


def write_experiment_report(
    path: Path, outcomes: Sequence["Outcome"], table: Sequence[Sequence[str]], notes: Sequence[str]
) -> None:
    """The first row of `table` is its header."""
    _write(path, "evaluation_experiment.html", table=table, notes=notes, chart=_curves(outcomes))


def _write(path: Path, template: str, **values: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_PAGES.get_template(template).render(values), "utf-8", "replace")


def _curves(outcomes: Sequence["Outcome"]) -> str:
    from matplotlib.figure import Figure

    kinds = list(dict.fromkeys(outcome.signals for outcome in outcomes))
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for kind, axes in zip(kinds, figure.subplots(1, len(kinds), sharey=True), strict=True):
        for outcome in (outcome for outcome in outcomes if outcome.signals == kind):
            label = "with PCA" if outcome.pca else "without PCA"
            (line,) = axes.loglog(*zip(*outcome.error_curve.items(), strict=True), label=label)
            end = outcome.published_epochs, outcome.target_error
            axes.plot(*end, "o", color=line.get_color(), label=f"published end, {label}")
        axes.set(title=f"{kind} signals", xlabel="epoch", ylabel="error, median of the seeds")
        axes.grid(alpha=0.3)
    axes.legend()
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return text.getvalue()[text.getvalue().index("<svg") :]
