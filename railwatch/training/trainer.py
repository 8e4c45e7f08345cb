"""Trains a model on a user's labelled recordings."""

from collections import Counter
from importlib.metadata import version
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from railwatch.processors.diagnosis.learned import Familiar, TrainedModel
from railwatch.processors.diagnosis.learned_settings import FLOOR, fit_settings
from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.trained_model import (
    Evaluation,
    FeatureSettings,
    Method,
    ModelCard,
    Provenance,
    is_healthy,
)
from railwatch.training.evaluation import Tally
from railwatch.training.labelled import LabelledSet, Progress, no_progress
from railwatch.training.paper_method import OMEGA, fit_paper
from railwatch.training.rows import Rows, plain_rows, varied_rows
from railwatch.training.search import Choice, Search, clearly_better
from railwatch.training.windows import Piece, check_window, choose_window, deal

# The strength of variation, and the floor of the features. Rugged settings carry over to other
# days and instruments. Fine ones are for faults so faint that rugged ones drown them.
_RUGGED = 1.0, FLOOR
_FINE = 0.1, 0.0005
_HEALTHY_ONLY = 0.5, 0.005
_LEVEL_FACTOR = 1.5  # this far beyond every healthy window's rms is not normal


class _Fit(NamedTuple):
    settings: FeatureSettings | None
    network: FrozenNetwork | None
    familiar: Familiar | None
    choices: dict[str, str]
    origins: NDArray[np.intp]  # the piece of each window as recorded
    held_out_labels: NDArray[np.intp]  # its place in the model's labels, found without its fold


def train(
    data: LabelledSet,
    window_samples: int | None = None,
    method: Method = "default",
    seed: int = 0,
    omega: float = OMEGA,
    progress: Progress = no_progress,
) -> tuple[TrainedModel, Evaluation]:
    """The model, fitted to everything, and its cross-validation. `omega` is for "paper"."""
    window = choose_window(data) if window_samples is None else window_samples
    check_window(data, window)
    if not any(np.ptp(example.samples, axis=1).any() for example in data.examples):
        raise RailwatchError("every recording is a flat line, so there is nothing to learn")
    pieces = deal(data.examples, window, np.random.default_rng(seed))
    classes = tuple(data.counts)
    # The matrices are small, so more threads only wait on each other, and would change rounding.
    with threadpool_limits(1):
        if method == "paper":
            fit = _paper(pieces, classes, window, seed, omega, progress)
        elif len(classes) == 1:
            fit = _healthy_only(
                pieces, fit_settings(data.recordings, window, _HEALTHY_ONLY[1]), window, seed
            )
        else:
            fit = _default(
                pieces, fit_settings(data.recordings, window, _RUGGED[1]), window, seed, progress
            )
    versions = {name: version(name) for name in ("railwatch", "numpy", "scikit-learn")}
    provenance = Provenance(data.counts, data.sha256(), seed, versions, fit.choices)
    card = ModelCard(data.sample_rate_hz, window, data.channels, classes, fit.settings, provenance)
    model = TrainedModel(card, fit.network, fit.familiar)
    return model, _validation(model, pieces, fit)


def _default(
    pieces: list[Piece], settings: FeatureSettings, window: int, seed: int, progress: Progress
) -> _Fit:
    search, variation = Search(pieces, window, settings, _RUGGED[0], seed), "rugged"
    changes = list(search.changes())
    total = len(changes) + 8
    progress(3, total)
    best = search.attempt(Choice(settings.depth))
    if clearly_better(np.zeros_like(best.plain_scores), best.plain_scores, 2):
        fine = Search(
            pieces, window, msgspec.structs.replace(settings, floor=_FINE[1]), _FINE[0], seed
        )
        trial = fine.attempt(best.choice)
        # Held-out recordings are from the same days as the rest, so they flatter fine settings.
        if clearly_better(trial.plain_scores + 0.1, best.plain_scores, 2):
            search, best, variation = fine, trial, "fine"
    for done, change in enumerate(changes, 6):
        progress(done, total)
        trial = search.attempt(change(best.choice))
        if clearly_better(trial.scores, best.scores):
            best = trial
    choice = best.choice
    settings, columns = search.at_depth(choice.depth)
    network = search.finish(choice)
    # The network is to name whatever resembles its classes, so `unknown` starts far out.
    familiar = _familiar(
        search.varied.features[:, columns], 2.5, _levels(pieces, search.plain), level_factor=10
    )
    choices = {
        "packet depth": str(choice.depth),
        "features": f"{choice.view}, {variation}",
        "network": "-".join(map(str, [*network.weights.shape, len(network.output_biases)])),
    }
    return _Fit(settings, network, familiar, choices, search.plain.pieces, best.outputs.argmax(1))


def _healthy_only(pieces: list[Piece], settings: FeatureSettings, window: int, seed: int) -> _Fit:
    """The edge of `normal` lies a margin beyond where held-out recordings fall."""
    folds = np.array([piece.fold for piece in pieces])
    if len(set(folds)) < 2:
        raise RailwatchError(
            "one window is too little to learn what is normal: "
            "add recordings, or give a smaller --window-samples"
        )
    plain = plain_rows(pieces, window, settings)
    varied = varied_rows(pieces, window, settings, _HEALTHY_ONLY[0], np.random.default_rng(seed))
    levels = _levels(pieces, plain)

    def held_out_distances(rows: Rows, edge: float, level_factor: float) -> NDArray[np.floating]:
        distances = np.empty(len(rows.pieces))
        for fold in set(folds):
            kept, held = folds[varied.pieces] != fold, folds[rows.pieces] == fold
            kept_levels = levels[folds[plain.pieces] != fold]
            familiar = _familiar(varied.features[kept], edge, kept_levels, level_factor)
            distances[held] = familiar.distances(rows.features[held], levels.shape[1])
        return distances

    edge = 1.15 * max(
        float(np.quantile(held_out_distances(varied, 1, np.inf), 0.98)),
        float(np.quantile(held_out_distances(plain, 1, np.inf), 0.99)),
        1,
    )
    familiar = _familiar(varied.features, edge, levels, _LEVEL_FACTOR)
    alarms = held_out_distances(plain, edge, _LEVEL_FACTOR) > 1
    choices = {
        "packet depth": str(settings.depth),
        "edge of normal": f"{edge:.2f} × the range seen",
    }
    return _Fit(settings, None, familiar, choices, plain.pieces, alarms.astype(int))


def _paper(
    pieces: list[Piece],
    classes: tuple[str, ...],
    window: int,
    seed: int,
    omega: float,
    progress: Progress,
) -> _Fit:
    if len(classes) < 2:
        raise RailwatchError("--method paper needs at least two classes")
    features, origins = plain_rows(pieces, window, None)
    truth = np.array([classes.index(piece.example.label) for piece in pieces])[origins]
    folds = np.array([piece.fold for piece in pieces])[origins]
    labels = np.zeros_like(truth)
    for fold in range(folds.max() + 1):
        progress(fold, folds.max() + 2)
        held = folds == fold
        network = fit_paper(features[~held], truth[~held], seed, omega)
        labels[held] = network.probabilities(features[held]).argmax(axis=1)
    network = fit_paper(features, truth, seed, omega)
    shape = "-".join(map(str, [*network.weights.shape, len(classes)]))
    return _Fit(None, network, None, {"method": "paper", "network": shape}, origins, labels)


def _levels(pieces: list[Piece], rows: Rows) -> NDArray[np.floating]:
    return rows.features[:, : len(pieces[0].example.samples)]


def _familiar(
    features: NDArray[np.floating], edge: float, levels: NDArray[np.floating], level_factor: float
) -> Familiar:
    """Reaches `edge` times as far as the features did, and `level_factor` beyond the log levels."""
    low, high = features.min(axis=0).astype(float), features.max(axis=0).astype(float)
    centre, spread = (low + high) / 2, edge * ((high - low) / 2 + 0.05)
    channels = levels.shape[1]
    centre[:channels] = (levels.min(axis=0) + levels.max(axis=0)) / 2
    spread[:channels] = np.ptp(levels, axis=0) / 2 + np.log(level_factor)
    return Familiar(centre, spread)


def _validation(model: TrainedModel, pieces: list[Piece], fit: _Fit) -> Evaluation:
    tally = Tally(model)
    for number, piece in enumerate(pieces):
        if piece.fold >= 0:
            tally.add(
                piece.example.file, piece.example.label, fit.held_out_labels[fit.origins == number]
            )
    notes = []
    classes = model.card.classes
    if len(classes) == 1 and not is_healthy(classes[0]):
        notes.append(f"{classes[0]} is the only class, so it is taken as healthy")
    counts = Counter(piece.example.label for piece in pieces)
    lone = [name for name, count in model.card.provenance.recordings.items() if count == 1]
    if cut := [name for name in lone if counts[name] > 1]:
        notes.append(
            "validated on other stretches of their one recording, which flatters them: "
            + ", ".join(cut)
        )
    if unchecked := [name for name in lone if counts[name] == 1]:
        notes.append(f"not validated, as they have only one window: {', '.join(unchecked)}")
    return tally.result("cross-validation", notes)
