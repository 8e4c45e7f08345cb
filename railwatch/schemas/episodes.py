"""Episodes: one per fault, however many windows show it."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Self

import msgspec
from pydantic import ConfigDict, Field, field_validator, model_validator

from railwatch.schemas.base import Section
from railwatch.schemas.stream import NS_PER_S

LOST_OUTPUT = "lost_output"  # the fault of a unit that is `off` while commanded on


class Mute(Section):
    """Vehicles whose episodes notify nobody, from one event time until another."""

    model_config = ConfigDict(validate_by_name=True)

    vehicles: tuple[str, ...] = Field(min_length=1)  # shell-style patterns
    start: datetime | None = Field(default=None, alias="from")
    until: datetime | None = None

    @field_validator("start", "until")
    @classmethod
    def _in_utc_unless_zoned(cls, moment: datetime | None) -> datetime | None:
        if moment and moment.year < 2000:  # 20270108 is read as seconds since 1970
            raise ValueError("write a date such as 2027-01-08, or a time such as 2027-01-08T06:00")
        return moment.replace(tzinfo=UTC) if moment and not moment.tzinfo else moment

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.until and self.until <= self.start:
            raise ValueError("`until` must come after `from`")
        return self

    def covers(self, vehicle: str, time_ns: int) -> bool:
        time_s = time_ns / NS_PER_S
        return (
            (self.start is None or self.start.timestamp() <= time_s)
            and (self.until is None or time_s < self.until.timestamp())
            and any(fnmatchcase(vehicle, pattern) for pattern in self.vehicles)
        )


class EpisodeSettings(Section):
    """When a fault becomes an episode, and when it is over."""

    lasting_s: float = Field(default=5.0, gt=0, le=3600)
    recurrences: int = Field(default=5, ge=1, le=100)
    recurrence_s: float = Field(default=300.0, gt=0, le=86_400)
    start_up_s: float = Field(default=8.0, ge=0, le=3600)
    clear_s: float = Field(default=300.0, gt=0, le=30 * 86_400)
    bad_windows: int = Field(default=2, ge=1, le=100)
    worse_windows: int = Field(default=1, ge=1, le=100)
    clear_windows: int = Field(default=15, ge=1)
    warm_up_windows: int = Field(default=60, ge=0)
    critical_faults: tuple[str, ...] = (LOST_OUTPUT, "interruption", "sag", "swell")
    actions: dict[str, str] = Field(default={})  # by fault or component
    mute: tuple[Mute, ...] = ()

    @field_validator("critical_faults")
    @classmethod
    def _plain_faults(cls, faults: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_plain, faults))

    @field_validator("actions")
    @classmethod
    def _plain_keys(cls, actions: dict[str, str]) -> dict[str, str]:
        return {_plain(name): action for name, action in actions.items()}

    def is_critical(self, fault: str) -> bool:
        return _plain(fault) in self.critical_faults

    def own_action(self, name: str) -> str | None:
        return self.actions.get(_plain(name))


def _plain(name: str) -> str:
    """Reports write `lost_output` as "Lost output", and so do people."""
    return name.casefold().replace(" ", "_")


class Excerpt(msgspec.Struct, frozen=True):
    """A few cycles of the waveform, kept after Kafka has forgotten them."""

    time_ns: int
    sample_rate_hz: float
    channels: dict[str, list[float]]


class Episode(msgspec.Struct, frozen=True):
    """One transition of an episode."""

    id: str
    vehicle: str
    unit: str  # the inverter, or the drive for a health episode
    kind: str  # waveform or health
    fault: str  # a waveform fault, or the component of a health episode
    state: str  # open, escalated or closed
    time_ns: int  # of this transition
    started_ns: int
    severity: str  # warning or critical
    action: str
    evidence: str
    muted: bool
    model_id: str
    excerpt: Excerpt | None = None
