"""The `railwatch` command."""

import importlib
import pkgutil
import sys

import typer

from railwatch.cli import commands
from railwatch.cli.output import plain
from railwatch.connectors.tuning import tune_process
from railwatch.schemas.errors import RailwatchError

app = typer.Typer(
    help="Condition monitoring for a rail fleet.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which may hold secrets
)

for _module in pkgutil.iter_modules(commands.__path__):
    _command = importlib.import_module(f"{commands.__name__}.{_module.name}").command
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_module.name)
    else:
        app.command(_module.name)(_command)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    tune_process()
    try:
        app()
    except RailwatchError as error:
        sys.exit(f"railwatch: {plain(str(error))}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"railwatch: {plain(where + (error.strerror or str(error)))}")
