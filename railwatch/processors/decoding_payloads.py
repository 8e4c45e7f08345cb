"""Bytes to typed values, for any bytes: whatever is wrong with them raises `Refusal`."""

import codecs
from typing import Any, Generic, TypeVar

import msgspec

from railwatch.schemas.message_limits import MAX_MESSAGE_BYTES, MAX_NESTING, Refusal

Message = TypeVar("Message")

_TOO_DEEP = f"nested more than {MAX_NESTING} deep"


def check_size(payload: bytes | None) -> bytes:
    if not payload:
        raise Refusal("empty", "the record has no value")
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"{len(payload)} bytes; the limit is {MAX_MESSAGE_BYTES}")
    return payload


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
    except RecursionError:
        raise Refusal("too_deep", _TOO_DEEP) from None
    except (ValueError, TypeError, OverflowError) as error:  # TypeError: a map as a map's key
        raise Refusal("malformed", str(error)) from None
    _check_nesting(document)
    return document


def _check_nesting(document: Any) -> None:
    # The parser's own limit moves with the caller's stack, so live and backfill could disagree.
    level = [document] if type(document) in (dict, list) else []
    for _ in range(MAX_NESTING):
        deeper = []
        for node in level:
            children = node.values() if type(node) is dict else node
            if not {dict, list}.isdisjoint(map(type, children)):
                deeper += [child for child in children if child and type(child) in (dict, list)]
        if not deeper:
            return
        level = deeper
    raise Refusal("too_deep", _TOO_DEEP)


def converted(document: Any, shape: type[Message]) -> Message:
    try:
        return msgspec.convert(document, shape)
    except (ValueError, OverflowError) as error:
        raise Refusal("invalid", str(error)) from None


class ExactParser(Generic[Message]):
    """The quick way, for a message with no field beyond its type's, which bounds its nesting."""

    def __init__(self, shape: type[Message]) -> None:
        json = msgspec.json.Decoder(shape).decode
        msgpack = msgspec.msgpack.Decoder(shape).decode
        self._by_first_byte = [msgpack if is_msgpack(bytes([b])) else json for b in range(256)]

    def parse(self, payloads: list[bytes | None]) -> list[Message | None]:
        """One entry a payload: None where only `parse_document` can tell what it is."""
        messages: list[Message | None] = []
        decoders = self._by_first_byte
        for payload in payloads:
            if payload and len(payload) <= MAX_MESSAGE_BYTES:
                try:
                    messages.append(decoders[payload[0]](payload))
                    continue
                except (ValueError, OverflowError):
                    pass
            messages.append(None)
        return messages
