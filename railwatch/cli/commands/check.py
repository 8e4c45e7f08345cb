"""`railwatch check`."""

from typing import Annotated

import typer

from railwatch.cli.options import Config, Json
from railwatch.cli.output import plain, print_json
from railwatch.schemas.errors import RailwatchError


def command(
    examples: Annotated[int, typer.Option(min=0, help="Records to show of each topic.")] = 3,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Test settings, models, servers, topics and permissions. Writes nothing."""
    from railwatch.connectors.settings_file import load_settings

    settings = load_settings(config)

    from railwatch.connectors.checks import run_checks

    failed = []
    for finding in run_checks(settings, examples):
        if finding.status == "failed":
            failed.append(finding.subject)
        if as_json:
            print_json([finding])
            continue
        print(plain(f"{finding.status:8}{finding.subject}: {finding.detail}"), flush=True)
        for example in finding.examples:
            print(plain(f"{'':10}{example}"))
    if failed:
        raise RailwatchError(f"the check failed for {', '.join(dict.fromkeys(failed))}")
