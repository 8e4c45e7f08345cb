"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", help="Settings file. Default: $RAILWATCH_CONFIG or ./railwatch.toml."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines and nothing else.")]
Report = Annotated[Path | None, typer.Option("--report", help="Write an HTML report here.")]
