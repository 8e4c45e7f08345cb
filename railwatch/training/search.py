"""Chooses depth, features and size by cross-validation.

A few recordings are weak evidence, and the best of many tries is mostly the luckiest. So the
search starts from a choice that serves most signals, tries one change at a time, and keeps a
change only where held-out recordings clearly favour it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from railwatch.processors.diagnosis.learned_features import feature_groups
from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.schemas.trained_model import FeatureSettings
from railwatch.training.fitting import Array, Size, fit_network, standardise
from railwatch.training.rows import plain_rows, varied_rows
from railwatch.training.windows import FOLDS, Piece

# Which groups of features each view admits.
VIEWS: dict[str, Callable[[str], bool]] = {
    # When an event comes is mostly an accident of recording, so it counts only on evidence.
    "usual": lambda group: "course" not in group,
    "with the course in time": lambda group: True,
    "without band energies": lambda group: "course" not in group and "bands" not in group,
    "pooled over channels": lambda group: "course" not in group and group.startswith("pooled"),
    "levels and relations": lambda group: group.endswith(("level", "relations")),
}

_TRIAL_STEPS = 400
_FINAL_STEPS = 1200
_FINAL_UNITS = 192  # over all the networks that are averaged
_LEAST_GAIN = 0.01  # in the Brier score, which runs from 0 to 2


@dataclass(frozen=True)
class Choice:
    depth: int
    view: str = "usual"
    size: Size = Size()  # noqa: RUF009


class Trial(NamedTuple):
    choice: Choice
    outputs: Array  # for each plain row, from the network that never saw its piece
    plain_scores: Array  # the Brier score of each held-out piece, as recorded
    scores: Array  # the mean of that and its score when varied


class Search:
    """The rows made with one kind of variation, and the networks that can be fitted to them."""

    def __init__(
        self,
        pieces: list[Piece],
        window: int,
        settings: FeatureSettings,
        strength: float,
        seed: int,
    ) -> None:
        self.settings, self._seed = settings, seed
        self.plain = plain_rows(pieces, window, settings)
        self.varied = varied_rows(pieces, window, settings, strength, np.random.default_rng(seed))
        names = list(dict.fromkeys(piece.example.label for piece in pieces))
        self._classes = np.array([names.index(piece.example.label) for piece in pieces])
        self._folds = np.array([piece.fold for piece in pieces])
        self._window = pieces[0].example.samples[:, :window]
        self._groups = feature_groups(self._window, settings)
        self._training = {
            fold: standardise(self.varied.features[kept], self._classes[origins], origins)
            for fold in range(FOLDS)
            if fold in self._folds
            for kept in [self._folds[self.varied.pieces] != fold]
            for origins in [self.varied.pieces[kept]]
        }

    def at_depth(self, depth: int) -> tuple[FeatureSettings, NDArray[np.bool_]]:
        """The settings for a shallower packet, and which of our columns they give."""
        settings = msgspec.structs.replace(self.settings, depth=depth)
        return settings, np.isin(self._groups, feature_groups(self._window, settings))

    def changes(self) -> Iterator[Callable[[Choice], Choice]]:
        for depth in range(self.settings.depth - 1, 3, -1):
            yield lambda choice, depth=depth: replace(choice, depth=depth)  # type: ignore[misc]
        for view in list(VIEWS)[1 : None if len(self._window) > 1 else 3]:
            yield lambda choice, view=view: replace(choice, view=view)  # type: ignore[misc]
        for size in (Size(12, 24), Size(64, 96)):
            yield lambda choice, size=size: replace(choice, size=size)  # type: ignore[misc]

    def attempt(self, choice: Choice) -> Trial:
        allowed = self.at_depth(choice.depth)[1] & self._in_view(choice)
        targets = np.eye(self._classes.max() + 1)[self._classes]
        both = self.plain, self.varied
        outputs = [np.zeros((len(rows.pieces), targets.shape[1])) for rows in both]
        for fold, data in self._training.items():
            network = fit_network(data, allowed, choice.size, _TRIAL_STEPS, 1, self._seed)
            for rows, found in zip(both, outputs, strict=True):
                held = self._folds[rows.pieces] == fold
                found[held] = network.probabilities(rows.features[held])
        plain, varied = (
            np.bincount(rows.pieces, ((found - targets[rows.pieces]) ** 2).sum(1), len(targets))
            / np.bincount(rows.pieces, minlength=len(targets)).clip(1)
            for rows, found in zip(both, outputs, strict=True)
        )
        held = self._folds >= 0
        return Trial(choice, outputs[0], plain[held], (plain + varied)[held] / 2)

    def finish(self, choice: Choice) -> FrozenNetwork:
        """The network fitted to every row. It takes the features of `choice.depth`."""
        columns, origins = self.at_depth(choice.depth)[1], self.varied.pieces
        data = standardise(self.varied.features[:, columns], self._classes[origins], origins)
        allowed = self._in_view(choice)[columns]
        networks = _FINAL_UNITS // choice.size.hidden_units
        return fit_network(data, allowed, choice.size, _FINAL_STEPS, networks, self._seed)

    def _in_view(self, choice: Choice) -> NDArray[np.bool_]:
        return np.array([VIEWS[choice.view](group) for group in self._groups])


def clearly_better(new: Array, old: Array, standard_errors: float = 1.5) -> bool:
    """Whether the pieces' scores fell by more than chance would explain."""
    gains = old - new
    if len(gains) < 2:
        return False
    chance = standard_errors * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(_LEAST_GAIN, chance))
