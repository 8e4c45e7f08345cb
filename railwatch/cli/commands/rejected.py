"""`railwatch rejected`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, plain, print_json, print_table

if TYPE_CHECKING:
    from railwatch.connectors.dead_letters import DeadLetter


def command(
    since: Annotated[
        str | None, typer.Option(help="Only what was rejected since, such as -2h or a date.")
    ] = None,
    cause: Annotated[str | None, typer.Option(help="Only this cause.")] = None,
    examples: Annotated[int, typer.Option(min=0, help="Latest examples of each cause.")] = 2,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """List the records that were set aside: causes, counts and examples."""
    import time

    from railwatch.cli.moments import parse_moment
    from railwatch.connectors.dead_letters import read_dead_letters, summarise
    from railwatch.connectors.settings_file import load_settings
    from railwatch.schemas.stream import NS_PER_MS
    from railwatch.schemas.times import format_time

    settings = load_settings(config)
    since_ms = parse_moment(since, time.time_ns()) // NS_PER_MS if since else 0
    letters = read_dead_letters(settings, since_ms)
    groups = summarise((x for x in letters if cause in (None, x.rejection.cause)), examples)
    rows: list[dict[str, Any]] = [
        {
            "cause": group.cause,
            "topic": group.topic,
            "count": group.count,
            "first": format_time(group.first_ms * NS_PER_MS),
            "last": format_time(group.last_ms * NS_PER_MS),
            "examples": [_example(letter) for letter in group.examples],
        }
        for group in groups
    ]
    if as_json:
        print_json(rows)
    elif not rows:
        note(f"No such records in {settings.kafka.dead_letter_topic}.")
    else:
        columns = ["cause", "topic", "count", "first", "last"]
        print_table(columns, [[row[column] for column in columns] for row in rows])
        for row in rows:
            for shown in row["examples"]:
                where = f"{row['topic']}, partition {shown['partition']}, offset {shown['offset']}"
                print(plain(f"{row['cause']} at {where}: {shown['detail']}"))
                print(plain(f"    {shown['value']}"))


def _example(letter: "DeadLetter") -> dict[str, Any]:
    from railwatch.connectors.dead_letters import excerpt

    rejection = letter.rejection
    return {
        "partition": rejection.partition,
        "offset": rejection.offset,
        "key": rejection.key and excerpt(rejection.key),
        "detail": rejection.detail,
        "size_bytes": rejection.size_bytes,
        "value": excerpt(letter.value),
        "forwarded_from": rejection.forwarded_from,
    }
