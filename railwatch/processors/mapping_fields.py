"""Finds and converts the single fields of a foreign payload."""

import base64
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from fnmatch import translate
from functools import lru_cache
from operator import itemgetter, length_hint
from typing import Any

import msgspec
import numpy as np

from railwatch.processors.decoding_payloads import converted
from railwatch.schemas.message_limits import MAX_SCALE, Refusal
from railwatch.schemas.messages import Channel, PackedChannel
from railwatch.schemas.sources import (
    EPOCH_UNITS_NS,
    RECORD_PARTS,
    Number,
    Samples,
    Source,
    Text,
    Where,
    path_steps,
)
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S, Record
from railwatch.schemas.times import EARLIEST_NS, LATEST_NS, datetime_ns, parse_time

MAX_TEXT_LENGTH = 1024  # of a text that is searched, or parsed as a time

_EPOCH_NUMBER = re.compile(r"\d{1,20}(\.\d{1,20})?", re.ASCII)
_ZONELESS = re.compile(r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d)(\.\d+)?", re.ASCII)
_strptime = lru_cache(maxsize=256)(datetime.strptime)  # slow, and many items share a time


class Item(msgspec.Struct, gc=False):
    """What becomes one message: a payload, or one element of a payload that holds several."""

    node: Any
    root: Any
    topic: str
    record: Record
    samples: int = 0  # read so far, a packed byte counting as one


Finder = Callable[[Item], Any]


def finder(path: str) -> Finder:
    """A function that gives what an item holds at `path`, or None."""
    first, *rest = steps = path_steps(path)
    if first == "$root":
        return lambda item: _walk(item.root, rest)
    if first in RECORD_PARTS:
        return lambda item: _walk(_record_part(item, first), rest)
    return lambda item: _walk(item.node, steps)


def _record_part(item: Item, part: str) -> Any:
    match part:
        case "$key":
            return item.record.key
        case "$topic":
            return item.topic
        case "$timestamp":
            return item.record.timestamp
    return dict(getattr(item.record, "headers", ()))


def _walk(node: Any, steps: Any) -> Any:
    for position, step in enumerate(steps):
        if type(node) is dict:
            node = node.get(step)
        elif not isinstance(node, list | tuple):
            return None
        elif step == "*":
            return _column(node, steps[position + 1 :])
        elif step.isdecimal() and int(step) < len(node):
            node = node[int(step)]
        else:
            return None
    return node


def _column(rows: Any, steps: Any) -> list[Any]:
    if len(steps) == 1 and steps[0] != "*":  # interleaved samples, so there are very many rows
        (step,), types = steps, set(map(type, rows))
        if types == {dict}:
            return [row.get(step) for row in rows]
        if types == {list} and step.isdecimal() and int(step) < min(map(len, rows)):
            return list(map(itemgetter(int(step)), rows))
    return [_walk(row, steps) for row in rows]


def shown(found: Any) -> str:
    """A short quotation for a rejection's detail."""
    if isinstance(found, str | bytes):
        return repr(found[:40])
    return (
        repr(found)
        if isinstance(found, float | bool)
        else f"a value of type {type(found).__name__}"
    )


def _as_text(found: Any) -> str | None:
    if type(found) is str:
        return found
    if isinstance(found, bytes):
        return found.decode(errors="surrogateescape")  # which no name may hold
    if isinstance(found, bool):
        return str(found).lower()
    return str(found) if isinstance(found, int) else None


def selector(wheres: Sequence[Where]) -> Callable[[Item], Sequence[int]]:
    """Which of many conditions an item meets. They look at a few paths, which hold a few values."""
    paths = sorted({path for where in wheres for path in where})
    finders = list(map(finder, paths))
    tests = [
        [(paths.index(path), _matcher(wanted)) for path, wanted in where.items()]
        for where in wheres
    ]

    @lru_cache(maxsize=4096)
    def met(*texts: str | None) -> Sequence[int]:
        return [
            number
            for number, test in enumerate(tests)
            if all(texts[at] is not None and matches(texts[at]) for at, matches in test)
        ]

    def select(item: Item) -> Sequence[int]:
        texts = [_as_text(find(item)) for find in finders]
        return met(*[text and text[:MAX_TEXT_LENGTH] for text in texts])

    return select


def _matcher(wanted: Any) -> Callable[[Any], object]:
    """Matches any of the values, which are shell-style patterns."""
    patterns = wanted if isinstance(wanted, tuple) else (wanted,)
    return re.compile("|".join(translate(_as_text(one) or "") for one in patterns)).fullmatch


def text_reader(spec: Text, role: str, required: bool = True) -> Callable[[Item], str]:
    if spec.path is None:
        return lambda item: spec.constant or ""
    find = finder(spec.path)

    def read(item: Item) -> str:
        found = find(item)
        if found is None and not required:
            return ""
        text = _as_text(found)
        if text is None:
            raise _unusable(role, spec.path, found)
        if spec.match is None:
            return text
        if len(text) > MAX_TEXT_LENGTH or not (match := spec.match.search(text)):
            raise Refusal("invalid", f"{shown(text)} at {spec.path} doesn't match a {role}")
        return match[min(1, spec.match.groups)] or ""

    return read


def _unusable(role: str, path: str | None, found: Any) -> Refusal:
    holds = "nothing" if found is None else shown(found)
    return Refusal("invalid", f"no {role} at {path}, which holds {holds}")


def as_number(found: Any, role: str) -> float:
    """Numbers also come as text, as booleans and, from Avro, as decimals."""
    try:
        return float(found)
    except (TypeError, ValueError, OverflowError):
        raise Refusal("bad_value", f"{role} is {shown(found)}, not a number") from None


def _scale_reader(spec: Number, role: str) -> Callable[[Item], float]:
    scale = spec.scale
    if not isinstance(scale, str):
        return lambda item: scale
    find = finder(scale)
    return lambda item: as_number(find(item), f"the scale of {role} at {scale}")


def number_reader(spec: Number, role: str) -> Callable[[Item], float | None]:
    """None where the item has no such number."""
    find = finder(spec.path) if spec.path else lambda item: spec.constant
    scale, offset = _scale_reader(spec, role), spec.offset

    def read(item: Item) -> float | None:
        found = find(item)
        if found is None or found == "":
            return None
        return as_number(found, role) * scale(item) + offset

    return read


def samples_reader(spec: Samples, name: str) -> Callable[[Item], Channel]:
    find, read_scale = finder(spec.path or ""), _scale_reader(spec, name)

    def read(item: Item) -> Channel:
        found = find(item)
        item.samples += length_hint(found)
        scale = read_scale(item)
        if isinstance(found, list):
            samples = np.array(converted(found, list[float]))
        elif isinstance(found, bytes | str) and spec.dtype:
            try:
                data = base64.b64decode(found, validate=True) if isinstance(found, str) else found
                samples = np.frombuffer(data, np.dtype(spec.dtype).newbyteorder(spec.byte_order))
            except ValueError as error:
                raise Refusal(
                    "bad_samples", f"{name} is not packed {spec.dtype}: {error}"
                ) from None
            if spec.dtype == "int16" and not spec.offset and abs(scale) <= MAX_SCALE:
                return PackedChannel(scale=scale, data=samples.astype("<i2").tobytes())
        else:
            raise _unusable(f"array of {name} (packed bytes need a dtype)", spec.path, found)
        with np.errstate(over="ignore", invalid="ignore"):  # such samples are refused later
            return (samples.astype(float) * scale + spec.offset).astype("<f4").tobytes()

    return read


def time_reader(source: Source, path: str, required: bool) -> Callable[[Item], int]:
    """Where the time is not `required`, the record's Kafka timestamp stands in for it."""
    find = finder(path)

    def read(item: Item) -> int:
        found = find(item)
        stamp_ns = (item.record.timestamp or 0) * NS_PER_MS
        if found is None and not required:
            return stamp_ns
        if isinstance(found, datetime):
            return _placed_ns(found, source, stamp_ns)
        text = repr(found) if isinstance(found, float) else _as_text(found)
        if text is None or len(text) > MAX_TEXT_LENGTH:
            raise _unusable("time", path, found)
        try:
            if "%" in source.time_format:
                return _placed_ns(_strptime(text, source.time_format), source, stamp_ns)
            if type(found) is int:
                return _epoch_ns(found, source.time_format)
            if isinstance(found, float) or _EPOCH_NUMBER.fullmatch(text):
                # Through its digits, since 0.1 s as a binary fraction is 100 ns off.
                return _epoch_ns(Decimal(text), source.time_format)
            if match := _ZONELESS.fullmatch(text):
                fraction_ns = int(Decimal(match[2] or 0) * NS_PER_S)
                return _placed_ns(datetime.fromisoformat(match[1]), source, stamp_ns) + fraction_ns
        except (ValueError, ArithmeticError) as error:
            raise Refusal("bad_time", f"{shown(text)} at {path}: {error}") from None
        return parse_time(text)

    return read


def _epoch_ns(count: int | Decimal, unit: str) -> int:
    if unit in EPOCH_UNITS_NS:
        return round(count * EPOCH_UNITS_NS[unit])
    # Possible times span less than a factor of 1,000, so at most one unit fits.
    for unit_ns in EPOCH_UNITS_NS.values():
        if EARLIEST_NS <= count * unit_ns <= LATEST_NS:
            return round(count * unit_ns)
    raise Refusal("impossible_time", f"{count} is no possible time in s, ms, us or ns")


def _placed_ns(moment: datetime, source: Source, stamp_ns: int) -> int:
    if moment.tzinfo is not None:
        return datetime_ns(moment)
    if source.time_zone is None:
        raise Refusal("bad_time", f"{moment} names no zone: set the source's time_zone")
    # When clocks go back an hour comes twice. The Kafka timestamp tells which one this is.
    both = [datetime_ns(moment.replace(tzinfo=source.time_zone, fold=fold)) for fold in (0, 1)]
    return min(both, key=lambda time_ns: abs(time_ns - stamp_ns))
