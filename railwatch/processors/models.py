"""The loaded models, and which of them serves which unit."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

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
    diagnosers: Diagnosers
    assessors: Assessors
    episodes: EpisodeSettings

    def fingerprint(self, kind: Kind) -> str:
        """Changes with anything that can change a final point of this kind."""
        model = self.diagnosers if kind == "waveforms" else self.assessors
        text = model.model_id + self.episodes.model_dump_json()
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def result_ids(self, kind: Kind) -> set[str]:
        """The values that `model_id` takes in results of this kind."""
        if kind == "readings":
            return {assessor.model_id for assessor in self.assessors.members}
        rules = self.diagnosers.rules
        return {self.diagnosers.default.model_id, *(model.model_id for _, model in rules)}
