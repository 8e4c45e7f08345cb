"""Scores a model on labelled recordings."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from railwatch.connectors.tables.errors import naming
from railwatch.processors.diagnosis.learned import TrainedDiagnoser, TrainedModel
from railwatch.processors.diagnosis.learned_settings import cut
from railwatch.schemas.diagnosis import NORMAL, UNKNOWN
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.trained_model import Confusion, Evaluation, Miss, is_healthy
from railwatch.training.labelled import Folder, Progress, checked_samples, no_progress


class Tally:
    """Counts the labels that a model gave to each recording's windows."""

    def __init__(self, model: TrainedModel) -> None:
        self._model = model
        # A user's own class may be called unknown too.
        self._labels = tuple(dict.fromkeys(model.labels))
        self._columns = np.array([self._labels.index(label) for label in model.labels])
        self._counts: dict[tuple[str, str], NDArray[np.intp]] = defaultdict(
            lambda: np.zeros(len(self._labels), int)
        )

    def add(self, file: str, true_class: str, numbers: NDArray[np.intp]) -> None:
        self._counts[true_class, file] += np.bincount(
            self._columns[numbers], minlength=len(self._labels)
        )

    def expected(self, true_class: str) -> str:
        """The right label. For a class that the model never met, that is `unknown`."""
        classes = self._model.card.classes
        if len(classes) == 1:
            return NORMAL if true_class in classes or is_healthy(true_class) else UNKNOWN
        if true_class in classes:
            return true_class
        return next(filter(is_healthy, classes), UNKNOWN) if is_healthy(true_class) else UNKNOWN

    def result(self, basis: str, notes: list[str]) -> Evaluation:
        rows: dict[str, NDArray[np.intp]] = {}
        misses = []
        for (true_class, file), counts in self._counts.items():
            rows[true_class] = rows.get(true_class, 0) + counts
            wrong = counts * (np.array(self._labels) != self.expected(true_class))
            if wrong.any():
                likeliest = self._labels[wrong.argmax()]
                misses.append(Miss(file, int(counts.sum()), int(wrong.sum()), likeliest))
        misses.sort(key=lambda miss: (-miss.wrong / miss.windows, miss.file))
        table = [row.tolist() for row in rows.values()]
        confusion = Confusion(tuple(rows), tuple(map(self.expected, rows)), self._labels, table)
        return Evaluation(basis, confusion, misses, notes)


def evaluate(model: TrainedModel, folder: Folder, progress: Progress = no_progress) -> Evaluation:
    """Every whole window of every recording, one recording in memory at a time."""
    tally, window = Tally(model), model.card.window_samples
    notes: list[str] = []
    for label, recording in folder.recordings(notes, progress):
        with naming(recording.path):
            diagnoser = TrainedDiagnoser(model, "", recording.channels if folder.channels else ())
            places = diagnoser.select(recording.channels, recording.sample_rate_hz)
            if 2 * recording.length < window:
                raise RailwatchError(f"its {recording.length} samples are under half a window")
        numbers, _ = model.predict(cut(checked_samples(recording, places), window))
        tally.add(str(recording.path), label, numbers)
    result = tally.result(f"the recordings in {folder.path}", notes)
    pairs = zip(result.confusion.classes, result.confusion.expected, strict=True)
    new = [name for name, label in pairs if label == UNKNOWN != name]
    if new and len(model.card.classes) > 1:
        notes.append(f"the model has no such class, so `unknown` counts as right: {', '.join(new)}")
    return result
