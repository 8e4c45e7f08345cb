"""Options of the commands that read files. Each settles something that a file can leave open."""

from typing import Annotated, Literal

import typer

_PANEL = "Reading files"

SampleRate = Annotated[
    float | None,
    typer.Option(
        "--sample-rate", help="In Hz, where the file states none.", rich_help_panel=_PANEL
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", help="Of text files, such as cp1252. Default: UTF-8.", rich_help_panel=_PANEL
    ),
]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    typer.Option(
        "--decimal", help="The decimal mark, where 1.234 could be either.", rich_help_panel=_PANEL
    ),
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option(
        "--date-order", help="Where 01/02/2026 could be either month.", rich_help_panel=_PANEL
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        help="Of times that state none, such as Europe/Berlin. Default: UTC.",
        rich_help_panel=_PANEL,
    ),
]
