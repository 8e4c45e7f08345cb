"""Reads the names, numbers and samples of a foreign payload."""

import base64
from collections.abc import Callable
from operator import length_hint
from typing import Any

import numpy as np

from railwatch.processors.decoding.payloads import converted
from railwatch.processors.mapping.paths import MAX_TEXT_LENGTH, Item, as_text, finder
from railwatch.schemas.message_limits import MAX_SCALE, Refusal
from railwatch.schemas.messages import Channel, PackedChannel
from railwatch.schemas.sources import (
    Number,
    Samples,
    Text,
)

BLANKS = (None, "")  # in place of a number that was not measured


def shown(found: Any) -> str:
    """A short quotation for a rejection's detail."""
    if isinstance(found, str | bytes):
        return repr(found[:40])
    return (
        repr(found)
        if isinstance(found, float | bool)
        else f"a value of type {type(found).__name__}"
    )


def text_reader(spec: Text, role: str, required: bool = True) -> Callable[[Item], str]:
    if spec.path is None:
        return lambda item: spec.constant or ""
    find = finder(spec.path)

    def read(item: Item) -> str:
        found = find(item)
        if found is None and not required:
            return ""
        text = as_text(found)
        if text is None:
            raise unusable(role, spec.path, found)
        if spec.match is None:
            return text
        if len(text) > MAX_TEXT_LENGTH or not (match := spec.match.search(text)):
            raise Refusal("invalid", f"{shown(text)} at {spec.path} doesn't match a {role}")
        return match[min(1, spec.match.groups)] or ""

    return read


def unusable(role: str, path: str | None, found: Any) -> Refusal:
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
        if found in BLANKS:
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
            raise unusable(f"array of {name} (packed bytes need a dtype)", spec.path, found)
        with np.errstate(over="ignore", invalid="ignore"):  # such samples are refused later
            return (samples.astype(float) * scale + spec.offset).astype("<f4").tobytes()

    return read
