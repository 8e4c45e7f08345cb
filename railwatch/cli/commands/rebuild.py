"""`railwatch rebuild`"""

from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.output import note, print_table, progress


def command(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write here. Default: replace the built-in model."),
    ] = None,
    windows: Annotated[
        int, typer.Option(min=200, max=1_000_000, help="How many windows to simulate.")
    ] = 30_000,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Train the built-in diagnosis model again, on simulated signals."""
    from railwatch.connectors.diagnosers import BUILTIN_MODEL
    from railwatch.training.builtin import rebuild

    path = output or BUILTIN_MODEL
    with progress("Simulating and training") as advance:
        chosen, scores = rebuild(path, windows, seed, advance)
    print_table(
        ("solver", "variance kept", "validation accuracy", ""),
        (
            (
                solver,
                f"{kept:.1%}",
                f"{score:.1%}",
                "chosen" if (solver, kept) == (chosen.solver, chosen.variance_kept) else "",
            )
            for (solver, kept), score in scores.items()
        ),
    )
    note(f"wrote {path}")
