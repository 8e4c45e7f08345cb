"""The loaded models, and which of them serves which unit."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from railwatch.processors.diagnosis.diagnoser import Diagnoser
from railwatch.processors.health.assessors import Assessors
from railwatch.schemas.diagnosis_settings import UnitRule
from railwatch.schemas.episodes import EpisodeSettings
from railwatch.schemas.stream import Kind


@dataclass(frozen=True)
class Diagnosers:
    default: Diagnoser
    rules: Sequence[tuple[UnitRule, Diagnoser]] = ()

    def for_unit(self, vehicle: str, unit: str) -> Diagnoser:
        matching = (diagnoser for rule, diagnoser in self.rules if rule.matches(vehicle, unit))
        return next(matching, self.default)

    @property
    def model_id(self) -> str:
        rules = [(rule.vehicles, rule.units, model.model_id) for rule, model in self.rules]
        return f"{self.default.model_id}{rules}"


@dataclass(frozen=True)
class Models:
    """Each kind's models load at first use, so a fleet pays only for the kinds that it sends."""

    load_diagnosers: Callable[[], Diagnosers]
    load_assessors: Callable[[], Assessors]
    episodes: EpisodeSettings

    @cached_property
    def diagnosers(self) -> Diagnosers:
        return self.load_diagnosers()

    @cached_property
    def assessors(self) -> Assessors:
        return self.load_assessors()

    def fingerprint(self, kind: Kind) -> str:
        """Changes with anything but mutes that can change a final point of this kind."""
        model = self.diagnosers if kind == "waveforms" else self.assessors
        text = model.model_id + self.episodes.model_dump_json(exclude={"mute"})
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def result_ids(self, kind: Kind) -> set[str]:
        """The values that `model_id` takes in results of this kind."""
        if kind == "readings":
            return {assessor.model_id for assessor in self.assessors.members}
        rules = self.diagnosers.rules
        return {self.diagnosers.default.model_id, *(model.model_id for _, model in rules)}
