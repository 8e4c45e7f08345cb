"""A profile: the components of a vehicle, their indexes, limits and weights."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from railwatch.schemas.base import Section

PROFILE_FORMAT = 1
MAX_INDEXES = 1000
MAX_STATES = 256
MAX_LIMIT = 1e30
DAY_S = 86_400
DEFAULT_AGE_S = 600


def _ratio(entry: object) -> object:
    if not isinstance(entry, str):
        return entry
    try:
        above, _, below = entry.partition("/")
        return float(Fraction(int(above), int(below or 1)))
    except (ValueError, ArithmeticError):
        raise ValueError('a judgment is a number, or a fraction such as "1/3"') from None


Name = Annotated[str, Field(min_length=1, max_length=200)]
Limit = Annotated[float, Field(ge=-MAX_LIMIT, le=MAX_LIMIT)]
Seconds = Annotated[float, Field(ge=0, le=3650 * DAY_S)]
Weight = Annotated[float, Field(ge=1e-9, le=1e9)]
Share = Annotated[float, Field(ge=0, le=1)]
Judgments = tuple[tuple[Annotated[Weight, BeforeValidator(_ratio)], ...], ...]


class Condition(Section):
    """The range of another reading within which an index counts."""

    reading: Name
    at_least: Limit | None = None
    at_most: Limit | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -math.inf if self.at_least is None else self.at_least,
            math.inf if self.at_most is None else self.at_most,
        )

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("give at_least, at_most or both")
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("at_least is above at_most")
        return self


class HealthyState(Section):
    """Where a pattern's readings lie together, and for what share of the time."""

    share: float = Field(gt=0, le=1)
    centre: tuple[Limit, ...]
    spread: tuple[Annotated[float, Field(ge=1 / MAX_LIMIT, le=MAX_LIMIT)], ...]


class Pattern(Section):
    """Healthy states of several readings. An index's value is the distance to the nearest."""

    readings: tuple[Name, ...] = Field(min_length=1, max_length=MAX_INDEXES)
    states: tuple[HealthyState, ...] = Field(min_length=1, max_length=MAX_STATES)

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if any(not len(s.centre) == len(s.spread) == len(self.readings) for s in self.states):
            raise ValueError("a state's centre and spread need one number for each reading")
        return self


class Index(Section):
    """One measured quantity. A side without limits is open."""

    code: Name
    name: str = Field(default="", max_length=200)
    unit: str = Field(default="", max_length=50)
    fail_low: Limit | None = None
    ideal_low: Limit | None = None
    ideal_high: Limit | None = None
    fail_high: Limit | None = None
    aggregate: Literal["sustained", "minimum"] = "sustained"
    max_age_s: Seconds = DEFAULT_AGE_S
    when: Condition | None = None
    hold_s: Seconds = 14 * DAY_S  # how long a value lasts while `when` is unmet
    weight: Weight | None = None
    entropy_weight: Share | None = None
    grey_weight: Share | None = None
    pattern: Pattern | None = None  # computed from other readings, not supplied

    @property
    def limits(self) -> tuple[float, float, float, float]:
        """From low to high, infinite on an open side."""
        low, high = -math.inf, math.inf
        return (
            low if self.fail_low is None else self.fail_low,
            low if self.ideal_low is None else self.ideal_low,
            high if self.ideal_high is None else self.ideal_high,
            high if self.fail_high is None else self.fail_high,
        )

    @model_validator(mode="after")
    def _limits_are_ordered(self) -> Self:
        low, high = self.fail_low is not None, self.fail_high is not None
        if low != (self.ideal_low is not None) or high != (self.ideal_high is not None):
            raise ValueError(f"{self.code}: a side needs both its ideal and its failure limit")
        if not (low or high):
            raise ValueError(f"{self.code}: give limits on at least one side")
        a, b, c, d = self.limits
        if (low and a >= b) or b > c or (high and c >= d):
            raise ValueError(f"{self.code}: need fail_low < ideal_low <= ideal_high < fail_high")
        if self.when and self.when.reading == self.code:
            raise ValueError(f"{self.code}: a condition must be on another reading")
        return self


class Component(Section):
    name: Name
    weight: Weight | None = None
    judgments: Judgments | None = None  # of its indexes, in their order
    indexes: tuple[Index, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _weights_are_whole(self) -> Self:
        _check_layer(self.name, self.judgments, [index.weight for index in self.indexes])
        fitted = [w for index in self.indexes for w in (index.entropy_weight, index.grey_weight)]
        if 0 < fitted.count(None) < len(fitted):
            raise ValueError(
                f"{self.name}: give entropy_weight and grey_weight for every index or for none"
            )
        if None not in fitted and not (any(fitted[::2]) and any(fitted[1::2])):
            raise ValueError(f"{self.name}: a method's weights can't all be zero")
        return self


class Profile(Section):
    format: Literal[1]
    name: Name
    note: str = ""
    judgments: Judgments | None = None  # of the components, in their order
    components: tuple[Component, ...] = Field(min_length=1)

    @property
    def indexes(self) -> tuple[Index, ...]:
        return tuple(index for component in self.components for index in component.indexes)

    @property
    def readings(self) -> tuple[str, ...]:
        """The codes of the indexes, then of other readings that conditions and patterns use."""
        codes = [index.code for index in self.indexes]
        codes += [index.when.reading for index in self.indexes if index.when]
        codes += [
            code for index in self.indexes if index.pattern for code in index.pattern.readings
        ]
        return tuple(dict.fromkeys(codes))

    @model_validator(mode="after")
    def _tree_is_sound(self) -> Self:
        if len(self.indexes) > MAX_INDEXES:
            raise ValueError(f"a profile has at most {MAX_INDEXES} indexes")
        patterns = {index.code: index.pattern for index in self.indexes if index.pattern}
        for code, pattern in patterns.items():
            if not patterns.keys().isdisjoint(pattern.readings):
                raise ValueError(f"{code}: a pattern's readings can't include a pattern")
        _check_layer("components", self.judgments, [part.weight for part in self.components])
        for kind, names in (
            ("component", [component.name for component in self.components]),
            ("index code", [index.code for index in self.indexes]),
        ):
            name, count = Counter(names).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{kind} {name} appears {count} times")
        return self


def _check_layer(layer: str, judgments: Judgments | None, weights: Sequence[float | None]) -> None:
    size, given = len(weights), len(weights) - weights.count(None)
    if judgments is not None and given:
        raise ValueError(f"{layer}: give judgments or weights, not both")
    if 0 < given < size:
        raise ValueError(f"{layer}: give a weight for each or for none")
    if judgments is not None and [len(row) for row in judgments] != [size] * size:
        raise ValueError(f"{layer}: judgments must have {size} rows of {size}")
