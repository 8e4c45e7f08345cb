"""Loads the models and profiles that the settings name."""

from functools import partial

from railwatch.connectors.diagnosers import load_diagnoser
from railwatch.connectors.profiles import load_assessors
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.warm_up import compile_health
from railwatch.processors.models import Diagnosers, Models
from railwatch.schemas.settings import Settings


def load_models(settings: Settings) -> Models:
    """Those of the configured topics load now, so that a wrong one is refused at the start."""
    models = Models(
        partial(_diagnosers, settings), partial(_assessors, settings), settings.episodes
    )
    for kind in settings.pipeline_topics():
        models.fingerprint(kind)
    return models


def _diagnosers(settings: Settings) -> Diagnosers:
    diagnosis = settings.diagnosis
    return Diagnosers(
        load_diagnoser(diagnosis.resolved()),
        [(rule, load_diagnoser(diagnosis.resolved(rule))) for rule in diagnosis.rules],
    )


def _assessors(settings: Settings) -> Assessors:
    assessors = load_assessors(settings.health)
    compile_health()
    return assessors
