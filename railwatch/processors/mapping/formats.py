"""The built-in formats of a source, each a function from bytes to dicts and lists."""

import codecs
import re
from collections.abc import Callable
from typing import Any

from railwatch.processors.decoding.payloads import parse_document
from railwatch.schemas.message_limits import Refusal

MAX_ITEMS = 50_000  # in one record

Parser = Callable[[bytes], Any]

# InfluxDB's line protocol. The line-protocol-parser package (2.0.1) crashes the process on some
# damaged lines, so it is spelled out here. Possessive repeats keep the time linear.
_NAME = r"(?:[^\\, =\n]++|\\[^\n])++"
_VALUE = (
    r'"(?:[^"\\]++|\\.)*+"|-?\d{1,20}+[iu]|[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?'
    r"|[Tt]rue|TRUE|[Ff]alse|FALSE|[TtFf]"
)
_FIELD = rf"{_NAME}=(?>{_VALUE})"
_BLANKS_AND_COMMENTS = r"(?:\s++|#[^\n]*+)*+"
_FLAGS = re.ASCII | re.DOTALL
_LINE = re.compile(
    rf"{_BLANKS_AND_COMMENTS}(?:((?:{_NAME}|=)++)((?:,{_NAME}={_NAME})*+) ++"
    rf"({_FIELD}(?:,{_FIELD})*+)(?: ++(-?\d{{1,19}}+))?[ \t\r]*+(?:\n|\Z)|\Z)",
    _FLAGS,
)
_TAGS = re.compile(rf",({_NAME})=({_NAME})", _FLAGS)
_FIELDS = re.compile(rf"({_NAME})=({_VALUE})", _FLAGS)
_NAME_ESCAPE = re.compile(r"\\([, =])")
_STRING_ESCAPE = re.compile(r'\\(["\\])')


def parse_telegraf(payload: bytes) -> Any:
    """Metrics in the shape of Telegraf's JSON, from that or from line protocol."""
    payload = payload.removeprefix(codecs.BOM_UTF8).lstrip()
    if payload.startswith(b"{"):
        document = parse_document(payload)
        return document.get("metrics", document)
    try:
        return _parse_lines(payload.decode())
    except UnicodeDecodeError as error:
        raise Refusal("malformed", f"neither JSON nor line protocol: {error}") from None


def _parse_lines(text: str) -> list[dict[str, Any]]:
    metrics, position = [], 0
    while position < len(text):
        if not (line := _LINE.match(text, position)):
            raise Refusal("malformed", f"neither JSON nor line protocol, at character {position}")
        position = line.end()
        name, tags, fields, timestamp = line.groups()
        if name is None:
            break
        metrics.append(
            {
                "name": _unescaped(name),
                "tags": {_unescaped(key): _unescaped(tag) for key, tag in _TAGS.findall(tags)},
                "fields": {
                    _unescaped(key): _value(found) for key, found in _FIELDS.findall(fields)
                },
                "timestamp": int(timestamp) if timestamp else None,
            }
        )
        if len(metrics) > MAX_ITEMS:
            raise Refusal("too_large", f"more than {MAX_ITEMS} lines")
    return metrics


def _unescaped(name: str) -> str:
    return _NAME_ESCAPE.sub(r"\1", name) if "\\" in name else name


def _value(text: str) -> str | bool | float:
    if text[0] == '"':
        return _STRING_ESCAPE.sub(r"\1", text[1:-1])
    if text[0] in "TtFf":
        return text[0] in "Tt"
    return int(text[:-1]) if text[-1] in "iu" else float(text)


PARSERS: dict[str, Parser] = {
    "json": parse_document,
    "msgpack": parse_document,
    "telegraf": parse_telegraf,
}
