"""The model that diagnoses a unit: the built-in one, or the user's own."""

from railwatch.processors.diagnosis.builtin import BuiltinDiagnoser
from railwatch.processors.diagnosis.diagnoser import Diagnoser
from railwatch.schemas.diagnosis_settings import UnitSettings


def load_diagnoser(unit: UnitSettings) -> Diagnoser:
    if unit.model is not None:
        from railwatch.connectors.model_files import load_user_diagnoser

        return load_user_diagnoser(unit)
    return BuiltinDiagnoser(unit)
