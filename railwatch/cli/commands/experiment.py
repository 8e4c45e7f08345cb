from typing import Annotated

import typer

from railwatch.cli.options import Json, Report
from railwatch.cli.output import note, print_json, print_table, progress

command = typer.Typer(help="Repeat the published experiments.", no_args_is_help=True)

Seeds = Annotated[int, typer.Option(min=1, max=1000, help="How many times to repeat it.")]


@command.command()
def diagnosis(
    seeds: Seeds = 20,
    omega: Annotated[float, typer.Option(min=0, max=10, help="The Morlet frequency.")] = 0.75,
    report: Report = None,
    json: Json = False,
) -> None:
    """Wavelet packet, PCA and wavelet network on three faults, beside the published figures."""
    from railwatch.training.paper_experiment import METHOD, run_experiment

    with progress("Training") as advance:
        outcomes = run_experiment(seeds, omega, advance)
    header = ["signals", "network", "accuracy", "range", "published", "seeds that match it"]
    table = [[*header, "epochs", "by mean error", "published epochs"]]
    table += [
        [
            outcome.signals,
            f"{outcome.inputs}-13-3, {'with' if outcome.pca else 'no'} PCA",
            f"{outcome.accuracy:.1%}",
            "{:.0%} to {:.0%}".format(*outcome.accuracy_range),
            f"{outcome.published_accuracy:.2%}",
            f"{outcome.share_as_published:.0%}",
            str(outcome.epochs or "not reached"),
            str(outcome.epochs_by_mean_error or "not reached"),
            str(outcome.published_epochs),
        ]
        for outcome in outcomes
    ]
    if json:
        print_json(outcomes)
    else:
        print_table(table[0], table[1:], f"Test accuracy over {seeds} seeds")
        epochs = list(outcomes[0].error_curve)[::-5][::-1]
        curves = [
            [*row[:2], *(f"{outcome.error_curve[epoch]:.3g}" for epoch in epochs)]
            for row, outcome in zip(table[1:], outcomes, strict=True)
        ]
        print_table([*header[:2], *map(str, epochs)], curves, "Median error by epoch")
    for line in METHOD:
        note(line)
    if report:
        from railwatch.report.evaluation import write_experiment_report

        write_experiment_report(report, outcomes, table, METHOD)
        note(f"wrote {report}")


@command.command()
def health(seeds: Seeds = 100, json: Json = False) -> None:
    """The weighted support vector machine on five health levels, beside the published figure."""
    from statistics import mean

    from railwatch.connectors.profiles import load_assessors
    from railwatch.processors.health.svm import published_experiment
    from railwatch.schemas.health_settings import HealthSettings

    weights = load_assessors(HealthSettings()).members[0].scorer.weights
    trials = published_experiment(weights, range(seeds))
    arms = {
        "weighted": [trial.weighted for trial in trials],
        "unweighted": [trial.unweighted for trial in trials],
    }
    rows = [
        {
            "model": name,
            "seeds": seeds,
            "accuracy": mean(scores),
            "lowest_accuracy": min(scores),
            "published_accuracy": 1.0 if name == "weighted" else None,
        }
        for name, scores in arms.items()
    ]
    if json:
        print_json(rows)
    else:
        cells = [
            [row["model"], *(share and f"{share:.2%}" for share in list(row.values())[2:])]
            for row in rows
        ]
        print_table(
            ["model", "mean", "lowest", "published"], cells, f"Test accuracy over {seeds} seeds"
        )
    note(
        "As published, every index of a row is drawn from the same level's range, so any one "
        "index tells the level and the task is trivial. This model alone rates a vehicle with "
        "one dead motor `better`; `railwatch assess` does not."
    )
