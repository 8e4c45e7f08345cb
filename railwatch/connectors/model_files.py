"""Files of the models that users train."""

import hashlib
from pathlib import Path

import numpy as np

from railwatch.connectors.model_archive import read_model, write_model
from railwatch.processors.diagnosis.learned import (
    Familiar,
    TrainedDiagnoser,
    TrainedModel,
    window_features,
)
from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.trained_model import ModelCard

KIND = "trained"


def save_trained_model(model: TrainedModel, path: Path) -> None:
    arrays = model.network.arrays() if model.network else {}
    write_model(path, KIND, model.card, arrays | (vars(model.familiar) if model.familiar else {}))


def load_trained_model(path: Path) -> tuple[TrainedModel, str]:
    """The model, and a hash of its file."""
    card, arrays, digest = read_model(path, KIND, ModelCard)
    try:
        return _assemble(card, arrays), digest
    except RailwatchError as error:
        raise RailwatchError(f"{path}: {error}") from None


def load_user_diagnoser(unit: UnitSettings) -> TrainedDiagnoser:
    assert unit.model is not None
    model, digest = load_trained_model(unit.model)
    model_id = hashlib.sha256(repr((digest, unit.channels)).encode()).hexdigest()[:12]
    return TrainedDiagnoser(model, model_id, unit.channels)


def _assemble(card: ModelCard, arrays: dict[str, np.ndarray]) -> TrainedModel:
    silence = np.zeros((1, len(card.channels), card.window_samples), np.float32)
    shape = window_features(silence, card.features)[0].shape
    network = familiar = None
    fits = True
    if len(card.classes) > 1 or not card.features:
        network = FrozenNetwork.from_arrays(arrays)
        fits = network.mean.shape == shape and len(network.output_biases) == len(card.classes)
    if card.features:
        familiar = Familiar(*(arrays.get(name, np.empty(0)) for name in ("centre", "spread")))
        fits &= familiar.centre.shape == familiar.spread.shape == shape
    if not fits:
        raise RailwatchError(
            "the model's arrays do not fit its features or classes: train it again"
        )
    return TrainedModel(card, network, familiar)
