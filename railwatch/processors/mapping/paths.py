"""Finds what a foreign payload holds at a path, and tests it against conditions."""

import re
from collections.abc import Callable, Sequence
from fnmatch import translate
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from railwatch.schemas.sources import (
    RECORD_PARTS,
    Where,
    path_steps,
)
from railwatch.schemas.stream import Record

MAX_TEXT_LENGTH = 1024  # of a text that is searched, or parsed as a time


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


def as_text(found: Any) -> str | None:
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
        texts = [as_text(find(item)) for find in finders]
        return met(*[text and text[:MAX_TEXT_LENGTH] for text in texts])

    return select


def _matcher(wanted: Any) -> Callable[[Any], object]:
    """Matches any of the values, which are shell-style patterns."""
    patterns = wanted if isinstance(wanted, tuple) else (wanted,)
    return re.compile("|".join(translate(as_text(one) or "") for one in patterns)).fullmatch
