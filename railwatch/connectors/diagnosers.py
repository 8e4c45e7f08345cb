"""The model that diagnoses a unit: the built-in one, or the user's own."""

import logging
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from numba.core import event

from railwatch.connectors.model_archive import read_model
from railwatch.processors.diagnosis.builtin import BuiltinDiagnoser
from railwatch.processors.diagnosis.builtin_features import FEATURES
from railwatch.processors.diagnosis.diagnoser import Diagnoser
from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.schemas.diagnosis import FAULTS
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError

BUILTIN_MODEL = Path(__file__).with_name("builtin.model")
BUILTIN_KIND = "built-in"

log = logging.getLogger(__name__)


class BuiltinMetadata(msgspec.Struct):
    """What the built-in model's file says of itself."""

    features: tuple[str, ...]
    classes: tuple[str, ...]
    seed: int
    training_windows: int
    solver: str
    variance_kept: float
    validation_accuracy: float  # exactly the right set of faults, by the network alone
    provenance: str
    libraries: dict[str, str]


def load_diagnoser(unit: UnitSettings) -> Diagnoser:
    if unit.model is not None:
        from railwatch.connectors.model_files import load_user_diagnoser

        return load_user_diagnoser(unit)
    compile_builtin()
    return load_builtin(unit)


def load_builtin(unit: UnitSettings, path: Path = BUILTIN_MODEL) -> BuiltinDiagnoser:
    model = read_model(path, BUILTIN_KIND, BuiltinMetadata)
    if (model.metadata.features, model.metadata.classes) != (FEATURES, FAULTS):
        raise RailwatchError(f"{path} was made for other features: run `railwatch rebuild`")
    return BuiltinDiagnoser(FrozenNetwork.from_arrays(model.arrays), model.digest, unit)


@cache
def compile_builtin() -> None:
    """Load or compile the machine code now, so that no stream stalls on its first window."""
    with event.install_listener("numba:compile", _Announcer()):
        load_builtin(UnitSettings()).diagnose(np.zeros((1, 1, 1), np.float32), 4096.0)


class _Announcer(event.Listener):
    """Explains the wait, where there is one."""

    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            log.warning("compiling the diagnosis for this machine, once: about half a minute")
        self.announced = True

    def on_end(self, _: event.Event) -> None:
        pass
