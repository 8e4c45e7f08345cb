"""Settings of waveform diagnosis."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from railwatch.schemas.base import Section


class FaultLimits(Section):
    """Where a measurement becomes a fault. Per unit means of nominal rms, or of nominal peak."""

    interruption_pu: float = Field(default=0.1, gt=0, lt=1)  # of all phases; also for `off`
    sag_pu: float = Field(default=0.9, gt=0, lt=1)
    swell_pu: float = Field(default=1.1, gt=1)
    fluctuation_pct: float = Field(default=2.0, gt=0)  # the amplitude of a 2-25 Hz modulation
    frequency_pct: float = Field(default=2.0, gt=0)
    pulse_pu: float = Field(default=0.2, gt=0)
    oscillation_pu: float = Field(default=0.2, gt=0)
    thd_pct: float = Field(default=8.0, gt=0)
    unbalance_pct: float = Field(default=2.0, gt=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.interruption_pu >= self.sag_pu:
            raise ValueError("interruption_pu must be below sag_pu")
        return self


class UnitSettings(Section):
    """How one unit is diagnosed."""

    nominal_voltage_v: float = Field(default=220.0, gt=0)
    nominal_frequency_hz: float = Field(default=50.0, gt=0)
    window_s: float = Field(default=1.0, ge=0.1, le=10)
    model: Path | None = None
    channels: tuple[str, ...] = ()
    limits: FaultLimits = FaultLimits()


class UnitRule(UnitSettings):
    """Overrides for the units that match its shell-style patterns."""

    vehicles: tuple[str, ...] = ("*",)
    units: tuple[str, ...] = ("*",)

    def matches(self, vehicle: str, unit: str) -> bool:
        return any(fnmatchcase(vehicle, pattern) for pattern in self.vehicles) and any(
            fnmatchcase(unit, pattern) for pattern in self.units
        )


class DiagnosisSettings(UnitSettings):
    """The fleet's defaults, and rules of which the first match applies."""

    rules: tuple[UnitRule, ...] = ()

    def resolved(self, rule: UnitRule | None = None) -> UnitSettings:
        """The defaults, with whatever the rule sets in their place."""
        names = set(UnitSettings.model_fields)
        values = self.model_dump(include=names)
        overrides = rule.model_dump(include=names, exclude_unset=True) if rule else {}
        limits = values["limits"] | overrides.get("limits", {})
        return UnitSettings(**values | overrides | {"limits": limits})
