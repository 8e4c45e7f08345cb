"""Settings that map an operator's own topics to our messages."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PlainSerializer, field_validator, model_validator

from railwatch.schemas.base import Section
from railwatch.schemas.message_limits import MAX_CHANNELS
from railwatch.schemas.stream import Kind

NATIVE = "railwatch"
EPOCH_UNITS_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
RECORD_PARTS = ("$key", "$topic", "$timestamp", "$headers", "$root")


def path_steps(path: str) -> tuple[str, ...]:
    r"""Splits a path at its dots. `\.` is a dot within a name."""
    return tuple(step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", path))


def _checked_path(path: str) -> str:
    steps = path_steps(path)
    if not all(steps):
        raise ValueError("a path is names joined by dots, such as data.motor.0.temp")
    if steps[0] == "$":
        raise ValueError("a path starts at the payload's top: leave out '$.'")
    return path


FieldPath = Annotated[str, AfterValidator(_checked_path)]
Where = dict[FieldPath, str | int | bool | tuple[str | int | bool, ...]]


class _Pick(Section):
    """Something found at a path, or a constant. A bare string is a path, a bare number constant."""

    path: FieldPath | None = None
    constant: Any = None

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"path": given}
        return {"constant": given} if isinstance(given, int | float) else given

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.path is None) == (self.constant is None):
            raise ValueError("give either path or constant")
        return self


class Text(_Pick):
    """A name. `match` keeps the first group of a regular expression, or its whole match."""

    constant: str | None = None
    match: Annotated[re.Pattern[str], PlainSerializer(lambda regex: regex.pattern)] | None = None


class Number(_Pick):
    """What is found, times `scale` (a number, or the path of one), plus `offset`."""

    constant: float | None = None
    scale: float | FieldPath = 1.0
    offset: float = 0.0


class Value(Number):
    """An index, taken only from items that meet `where`."""

    where: Where = Field(default={})


class Samples(Number):
    """A channel: an array of numbers, or bytes (base64 in JSON) packed as `dtype`."""

    constant: None = None
    dtype: Literal["int16", "uint16", "int32", "float32", "float64"] | None = None
    byte_order: Literal["little", "big"] = "little"


_ONLY_FOR: dict[Kind, set[str]] = {
    "readings": {"drive", "values", "values_from"},
    "waveforms": {"unit", "sample_rate_hz", "channels", "channels_from", "commanded_on"},
}
_MAPPING_KEYS = {"each", "where", "vehicle", "time", "time_format", "time_zone", "options"}


class Source(Section):
    """Topics in another shape, or not keyed by vehicle. A path left out is the format's usual."""

    kind: Kind
    topics: tuple[Annotated[str, Field(min_length=1)], ...] = Field(min_length=1)
    format: str = NATIVE  # or json, msgpack, telegraf, or the name of an installed decoder
    options: dict[str, Any] = Field(default={}, repr=False)  # a decoder's; may hold secrets
    each: FieldPath | None = None
    where: Where = Field(default={})
    vehicle: Text | None = None
    time: FieldPath | None = None
    time_format: str = "auto"
    time_zone: Annotated[ZoneInfo, PlainSerializer(str)] | None = None

    drive: Text | None = None
    values: dict[str, Value] = Field(default={})
    values_from: FieldPath | None = None

    unit: Text | None = None
    sample_rate_hz: Number | None = None
    channels: dict[str, Samples] = Field(default={}, max_length=MAX_CHANNELS)
    channels_from: FieldPath | None = None
    commanded_on: FieldPath | None = None

    @field_validator("topics", mode="before")
    @classmethod
    def _one_or_many(cls, topics: Any) -> Any:
        return [topics] if isinstance(topics, str) else topics

    @field_validator("time_format")
    @classmethod
    def _known_time_format(cls, name: str) -> str:
        if name == "auto" or name in EPOCH_UNITS_NS:
            return name
        with suppress(ValueError, re.error):
            moment = datetime(2026, 11, 22, tzinfo=UTC)
            if datetime.strptime(moment.strftime(name), name).date() == moment.date():
                return name
        raise ValueError("must be auto, s, ms, us, ns or a strptime pattern with a whole date")

    @model_validator(mode="after")
    def _has_no_idle_key(self) -> Self:
        given = {
            key for key in self.model_fields_set if getattr(self, key) not in (None, {}, "auto")
        }
        for kind, keys in _ONLY_FOR.items():
            if kind != self.kind and given & keys:
                raise ValueError(f"{min(given & keys)} applies only to kind = {kind!r}")
        if self.format == NATIVE and (idle := given & (_MAPPING_KEYS | _ONLY_FOR[self.kind])):
            raise ValueError(f"{min(idle)} needs a format to map from, such as format = 'json'")
        return self
