"""Loads every model and profile that the settings name."""

from railwatch.connectors.diagnosers import load_diagnoser
from railwatch.connectors.profiles import load_assessors
from railwatch.processors.health.warm_up import compile_health
from railwatch.processors.models import Diagnosers, Models
from railwatch.schemas.settings import Settings


def load_models(settings: Settings) -> Models:
    diagnosis = settings.diagnosis
    diagnosers = Diagnosers(
        load_diagnoser(diagnosis.resolved()),
        [(rule, load_diagnoser(diagnosis.resolved(rule))) for rule in diagnosis.rules],
    )
    compile_health()
    return Models(diagnosers, load_assessors(settings.health), settings.episodes)
