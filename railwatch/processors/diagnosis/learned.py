"""A model that a user trained, and the diagnoser that serves it."""

import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.diagnosis.learned_features import learned_features
from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.processors.diagnosis.paper import paper_features
from railwatch.processors.diagnosis.wavelet_packet import band_energies
from railwatch.schemas.diagnosis import NORMAL, UNKNOWN, Verdict
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.trained_model import RATE_TOLERANCE, FeatureSettings, ModelCard, is_healthy

Floats = NDArray[np.float32]

_ODDEST = 8  # a fault may touch only a few of some hundreds of features


def window_features(windows: Floats, settings: FeatureSettings | None) -> NDArray[np.floating]:
    return learned_features(windows, settings) if settings else paper_features(windows)


def match_channels(wanted: tuple[str, ...], found: tuple[str, ...]) -> tuple[int, ...] | None:
    """Where each wanted channel is: by name, or in order where either side has no real names."""
    for fold in (str, str.casefold):
        names = [fold(name) for name in found]
        if all(names.count(fold(name)) == 1 for name in wanted):
            return tuple(names.index(fold(name)) for name in wanted)
    if len(wanted) == len(found) and any(
        all(re.fullmatch(r"ch\d+", name) for name in side) for side in (wanted, found)
    ):
        return tuple(range(len(found)))
    return None


@dataclass(frozen=True, eq=False)
class Familiar:
    """Where the training windows' features lay."""

    centre: NDArray[np.floating]
    spread: NDArray[np.floating]  # scaled so that a distance of 1 is the edge

    def distances(self, features: NDArray[np.floating], channels: int) -> NDArray[np.floating]:
        """That of the oddest few features together, or of any channel's level on its own."""
        squares = (((features - self.centre) / self.spread) ** 2).astype(np.float32)
        oddest = np.sort(squares[:, channels:])[:, -_ODDEST:].mean(axis=1)
        return np.sqrt(np.maximum(oddest, squares[:, :channels].max(axis=1)))


@dataclass(frozen=True, eq=False)
class TrainedModel:
    card: ModelCard
    network: FrozenNetwork | None  # None where there were only healthy recordings
    familiar: Familiar | None  # None for the published method, which has no `unknown`

    @property
    def labels(self) -> tuple[str, ...]:
        """What `predict` numbers."""
        return (*(self.card.classes if self.network else [NORMAL]), UNKNOWN)

    def predict(self, windows: Floats) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
        """Each window's place in `labels`, and the confidence in it."""
        return self.classify(window_features(windows, self.card.features))

    def classify(
        self, features: NDArray[np.floating]
    ) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
        strange = np.zeros(len(features))
        if self.familiar:
            distances = self.familiar.distances(features, len(self.card.channels))
            strange = 1 - 1 / (1 + np.fmin(distances, 10, dtype=float) ** 8)
        outputs = self.network.probabilities(features) if self.network else 1 - strange[:, None]
        unknown = strange > 0.5
        return (
            np.where(unknown, len(self.labels) - 1, outputs.argmax(axis=1)),
            np.where(unknown, strange, outputs.max(axis=1)),
        )

    def check_rate(self, sample_rate_hz: float) -> None:
        if not math.isclose(sample_rate_hz, self.card.sample_rate_hz, rel_tol=RATE_TOLERANCE):
            raise RailwatchError(
                f"the model was trained at {self.card.sample_rate_hz:g} Hz, "
                f"and this signal is sampled at {sample_rate_hz:g} Hz"
            )


class TrainedDiagnoser:
    """A `Diagnoser`. `channels`, if given, names those that stand for the model's, in order."""

    def __init__(self, model: TrainedModel, model_id: str, channels: tuple[str, ...] = ()) -> None:
        if channels and len(channels) != len(model.card.channels):
            raise RailwatchError(
                f"the model takes {_listed(model.card.channels)}, not {_listed(channels)}"
            )
        self.model = model
        self.model_id = model_id
        self.window_s = model.card.window_samples / model.card.sample_rate_hz
        own = model.card.channels
        self._channels = channels if channels and set(channels) != set(own) else own
        self._faults = [
            () if is_healthy(label) or label == UNKNOWN else (label,) for label in model.labels
        ]

    def select(self, channels: tuple[str, ...], sample_rate_hz: float) -> tuple[int, ...]:
        self.model.check_rate(sample_rate_hz)
        if (places := match_channels(self._channels, channels)) is None:
            raise RailwatchError(
                f"the model takes {_listed(self._channels)}, and this signal has "
                f"{_listed(channels)}; name those to use with --channels or in the settings"
            )
        return places

    def diagnose(self, windows: Floats, sample_rate_hz: float) -> list[Verdict]:
        card, labels = self.model.card, self.model.labels
        count, channels, samples = windows.shape
        if channels != len(card.channels):
            raise RailwatchError(f"the model takes {_listed(card.channels)}, not {channels}")
        if not count:
            return []
        if 2 * samples >= card.window_samples:
            numbers, confidences = self.model.predict(windows)
        else:  # jittered stamps can cut a very short window down, and the stream must go on
            numbers, confidences = np.full(count, -1), np.zeros(count)
        levels = np.sqrt(np.square(windows).mean(axis=-1), dtype=float).mean(axis=-1)
        shares = band_energies(windows).mean(axis=1)
        return [
            Verdict(
                labels[number],
                self._faults[number],
                confidence,
                rms,
                rms_min_pu=None,
                rms_max_pu=None,
                frequency_hz=None,
                thd_pct=None,
                unbalance_pct=None,
                band_energies=tuple(bands),
            )
            for number, confidence, rms, bands in zip(
                numbers.tolist(),
                confidences.tolist(),
                levels.tolist(),
                shares.tolist(),
                strict=True,
            )
        ]


def _listed(channels: tuple[str, ...]) -> str:
    return f"{len(channels)} channel{'s' * (len(channels) != 1)} ({', '.join(channels)})"
