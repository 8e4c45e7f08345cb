"""`railwatch schemas`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.output import note
from railwatch.schemas.errors import RailwatchError


def command(
    name: Annotated[
        str | None, typer.Argument(help="waveform, reading, episode or rejection. Default: all.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write NAME.json files to this folder.")
    ] = None,
) -> None:
    """Print the JSON Schemas of railwatch's Kafka messages."""
    import json

    from railwatch.connectors.message_schemas import message_schemas

    schemas = message_schemas()
    if name is not None:
        if name not in schemas:
            raise RailwatchError(f"no message is called {name!r}; there are {', '.join(schemas)}")
        schemas = {name: schemas[name]}
    if output is None:
        sys.stdout.write(json.dumps(schemas[name] if name else schemas, indent=2) + "\n")
        return
    output.mkdir(parents=True, exist_ok=True)
    for title, schema in schemas.items():
        (output / f"{title}.json").write_text(json.dumps(schema, indent=2) + "\n")
    note(f"Wrote {', '.join(f'{title}.json' for title in schemas)} to {output}")
