"""The built-in formats of a source, each a function from bytes to dicts and lists."""

import codecs
import re
from collections.abc import Callable
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from railwatch.processors.decoding_payloads import parse_document
from railwatch.schemas.message_limits import Refusal

MAX_ITEMS = 50_000  # in one record
MAX_TAGS = 256

Parser = Callable[[bytes], Any]

_UNESCAPED_SPACE = re.compile(rb"(?<!\\) ")


def parse_telegraf(payload: bytes) -> Any:
    """Metrics in the shape of Telegraf's JSON, from that or from line protocol."""
    payload = payload.removeprefix(codecs.BOM_UTF8).strip()
    if payload.startswith(b"{"):
        document = parse_document(payload)
        return document.get("metrics", document)
    if payload.count(b"\n") >= MAX_ITEMS:
        raise Refusal("too_large", f"more than {MAX_ITEMS} lines")
    try:
        try:
            points = [_parse_line(payload)]  # one metric, whose text may hold line breaks
        except LineFormatError:
            points = [_parse_line(line) for line in payload.split(b"\n") if line.strip()]
    except (LineFormatError, ValueError) as error:
        raise Refusal("malformed", f"neither JSON nor line protocol: {error}") from None
    return [
        {"name": p["measurement"], "tags": p["tags"], "fields": p["fields"], "timestamp": p["time"]}
        for p in points
        if p  # not a comment
    ]


def _parse_line(line: bytes) -> dict[str, Any] | None:
    # The parser's time grows with the square of the number of tags.
    if (
        line.count(b",") > MAX_TAGS
        and _UNESCAPED_SPACE.split(line.lstrip(), 1)[0].count(b",") > MAX_TAGS
    ):
        raise Refusal("too_large", f"a metric has more than {MAX_TAGS} tags")
    return parse_line(line)


PARSERS: dict[str, Parser] = {
    "json": parse_document,
    "msgpack": parse_document,
    "telegraf": parse_telegraf,
}
