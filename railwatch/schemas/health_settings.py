"""Settings of health assessment."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from railwatch.schemas.base import Section

MAX_GRACE_WINDOWS = 30


class ProfileRule(Section):
    """The profile of the vehicles that match its shell-style patterns."""

    vehicles: tuple[str, ...] = Field(min_length=1)
    profile: Path | None = None  # None is the built-in one

    def matches(self, vehicle: str) -> bool:
        return any(fnmatchcase(vehicle, pattern) for pattern in self.vehicles)


class HealthSettings(Section):
    """Windows, and which profile serves which vehicles: the first matching rule's, or `profile`."""

    window_s: float = Field(default=60.0, ge=1, le=86_400)
    grace_s: float = Field(default=10.0, ge=0)
    profile: Path | None = None
    rules: tuple[ProfileRule, ...] = ()

    @model_validator(mode="after")
    def _grace_fits(self) -> Self:
        if self.grace_s > MAX_GRACE_WINDOWS * self.window_s:
            raise ValueError(f"grace_s may be at most {MAX_GRACE_WINDOWS} times window_s")
        return self
