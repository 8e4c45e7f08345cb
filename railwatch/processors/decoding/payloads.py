"""Bytes to typed values, for any bytes: whatever is wrong with them raises `Refusal`."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

import msgspec

from railwatch.schemas.message_limits import MAX_MESSAGE_BYTES, MAX_NESTING, Refusal
from railwatch.schemas.stream import Record

Message = TypeVar("Message")

_TOO_DEEP = f"nested more than {MAX_NESTING} deep"
_NAN_LITERAL = re.compile(rb"[:,] ?NaN")  # as Python's json module writes by default
_MAX_LEARNED_FIELDS = 100
_PLAIN_NAME = re.compile(r"[\w@$ ./:-]{1,128}")


def check_size(payload: bytes | None) -> bytes:
    if not payload:
        raise Refusal("empty", "the record has no value")
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"{len(payload)} bytes; the limit is {MAX_MESSAGE_BYTES}")
    return payload


def wrong_key(record: Record, vehicle: str) -> Refusal:
    key = "has no key" if record.key is None else f"has the key {record.key[:40]!r}"
    return Refusal(
        "wrong_key",
        f"a record of vehicle {vehicle[:40]!r} {key}, so the vehicle may span partitions: "
        "key the topic by vehicle, or list it under [[sources]]",
    )


def is_msgpack(payload: bytes) -> bool:
    """Whether it opens a MessagePack map or array, with a byte that can't open JSON."""
    return 0x80 <= payload[0] <= 0x9F or 0xDC <= payload[0] <= 0xDF


def parse_document(payload: bytes) -> Any:
    """JSON or MessagePack of any shape, as dicts and lists."""
    try:
        if is_msgpack(payload):
            document = msgspec.msgpack.decode(payload)
        else:
            document = msgspec.json.decode(payload.removeprefix(codecs.BOM_UTF8))
            if payload.count(b"{") + payload.count(b"[") <= MAX_NESTING:
                return document
    except RecursionError:
        raise Refusal("too_deep", _TOO_DEEP) from None
    except (ValueError, TypeError, OverflowError) as error:  # TypeError: a map as a map's key
        hint = "; JSON has no NaN, so send null" if _NAN_LITERAL.search(payload) else ""
        raise Refusal("malformed", f"{error}{hint}") from None
    _check_nesting(document)
    return document


def _check_nesting(document: Any) -> None:
    # The parser's own limit moves with the caller's stack, so live and backfill could disagree.
    level: list[Iterable[Any]] = [[document]]
    for _ in range(MAX_NESTING + 1):
        if {dict, list}.isdisjoint(map(type, chain.from_iterable(level))):
            return
        level = [
            child.values() if type(child) is dict else child
            for child in chain.from_iterable(level)
            if type(child) in (dict, list) and child
        ]
    raise Refusal("too_deep", _TOO_DEEP)


def converted(document: Any, shape: type[Message]) -> Message:
    try:
        return msgspec.convert(document, shape)
    except (ValueError, OverflowError) as error:
        raise Refusal("invalid", str(error)) from None


def widened(shape: Any, names: Iterable[str], **fields: Any) -> Any:
    """A subtype of `shape` with `fields` retyped, which also takes any scalar under `names`."""
    extras = {f"extra_{number}": name for number, name in enumerate(sorted(names))}
    return msgspec.defstruct(
        shape.__name__,
        [*fields.items(), *((extra, str | int | float | bool | None, None) for extra in extras)],
        bases=(shape,),
        rename=extras,
        forbid_unknown_fields=True,
        gc=False,
    )


def is_plain_name(name: Any) -> bool:
    return isinstance(name, str) and _PLAIN_NAME.fullmatch(name) is not None


class QuickParser:
    """Parses straight into a type, and is several times as fast as `parse_document`.

    It takes only the fields that it knows, which bounds the nesting. So that a producer's own
    fields, such as a sequence number, don't keep it on the slow way, it learns their names. That
    never changes a result: what it takes, the slow way takes too.
    """

    def __init__(self, shape: type[msgspec.Struct], **fields: Any) -> None:
        self._shape = shape
        self._extras: frozenset[str] = frozenset()
        self.retype(**fields)

    def retype(self, **fields: Any) -> None:
        self._fields = fields
        shape = widened(self._shape, self._extras, **fields)
        json, msgpack = msgspec.json.Decoder(shape).decode, msgspec.msgpack.Decoder(shape).decode
        self._by_first_byte = [msgpack if is_msgpack(bytes([b])) else json for b in range(256)]

    def learn(self, document: dict[str, Any]) -> None:
        if len(self._extras) + len(document) <= _MAX_LEARNED_FIELDS:
            new = document.keys() - self._shape.__struct_fields__ - self._extras
            if names := set(filter(is_plain_name, new)):
                self._extras |= names
                self.retype(**self._fields)

    def parse(self, records: Iterable[Record]) -> Iterator[Any]:
        """One entry a record: None where only the slow way can tell what it is."""
        for record in records:
            payload: Any = record.value
            try:
                fits = len(payload) <= MAX_MESSAGE_BYTES
                yield self._by_first_byte[payload[0]](payload) if fits else None
            except (ValueError, OverflowError, TypeError, IndexError):  # the last two: no value
                yield None
