"""Repeats the published diagnosis experiment, on simulated signals: its own were not published."""

from itertools import product
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from railwatch.processors.diagnosis.paper import paper_features
from railwatch.training.labelled import Floats, Progress, no_progress
from railwatch.training.paper_method import MAX_EPOCHS, TARGET_ERROR, paper_pipeline

CLASSES = ("voltage_fluctuation", "pulse_transient", "frequency_variation")
RECORDS, TRAINING_RECORDS = 30, 18  # a class
SAMPLE_RATE_HZ, SAMPLES = 4096, 1024
PUBLISHED = {True: (35 / 36, 84), False: (31 / 36, 218)}  # accuracy and epochs, by use of PCA

METHOD = (
    f"The paper's signals were not published, so these are simulated: {SAMPLES} samples of 50 Hz "
    f"at {SAMPLE_RATE_HZ} Hz, {RECORDS} records a class, {TRAINING_RECORDS} of them to train on, "
    "drawn anew for each seed.",
    "Fluctuation modulates the amplitude by 5-20% at 5-20 Hz. A pulse is 0.3-1 times the peak, for "
    "0.5-2 ms. Frequency variation is a steady 3-10% above or below 50 Hz.",
    "Clean signals start at phase 0. Realistic ones have any phase, noise 40 dB down, and 3rd, 5th "
    "and 7th harmonics of up to 2%.",
    f"The error is half the summed squared error. Training stops at {TARGET_ERROR}, or after "
    f"{MAX_EPOCHS} epochs. The paper may have meant the mean squared error, so the epochs that "
    f"take the mean to {TARGET_ERROR} are given too. Epochs are medians.",
)

_CURVE_EPOCHS = np.unique(np.geomspace(1, MAX_EPOCHS, 38).round().astype(int))


class Outcome(msgspec.Struct, frozen=True):
    """One arm of the experiment, over all seeds."""

    signals: str
    pca: bool
    seeds: int
    inputs: int  # the median
    accuracy: float  # the mean
    accuracy_range: tuple[float, float]
    share_as_published: float  # of seeds that are at least as accurate as the paper
    epochs: int | None  # the median; None where most seeds never reach the target
    epochs_by_mean_error: int | None
    error_curve: dict[int, float]  # the median, by epoch
    target_error: float
    published_accuracy: float
    published_epochs: int


def paper_signals(realistic: bool, rng: np.random.Generator) -> Floats:
    """Shaped (classes, records, samples), per unit of the peak."""

    def drawn(low: float, high: float) -> NDArray[np.float64]:
        return rng.uniform(low, high, (RECORDS, 1))

    time_s = np.arange(SAMPLES) / SAMPLE_RATE_HZ
    frequency_hz = np.full((len(CLASSES), RECORDS, 1), 50.0)
    frequency_hz[2] *= 1 + drawn(0.03, 0.1) * np.sign(drawn(-1, 1))
    angle = 2 * np.pi * (frequency_hz * time_s + realistic * rng.random(frequency_hz.shape))
    signals = np.sin(angle)
    if realistic:
        for order in (3, 5, 7):
            signals += rng.uniform(0, 0.02, frequency_hz.shape) * np.sin(order * angle)
        signals += rng.normal(0, 0.01 / np.sqrt(2), signals.shape)
    signals[0] *= 1 + drawn(0.05, 0.2) * np.sin(2 * np.pi * drawn(5, 20) * time_s)
    during = np.abs(time_s - drawn(0.02, 0.23)) < drawn(0.0005, 0.002) / 2
    signals[1] += during * drawn(0.3, 1) * np.sign(drawn(-1, 1))
    return signals.astype(np.float32)


def run_experiment(seeds: int, omega: float, progress: Progress = no_progress) -> list[Outcome]:
    arms = list(product(("clean", "realistic"), (True, False)))
    outcomes = []
    for done, (signals, pca) in enumerate(arms):
        trials = []
        for seed in range(seeds):
            progress(done * seeds + seed, len(arms) * seeds)
            trials.append(_trial(signals == "realistic", pca, seed, omega))
        outcomes.append(_outcome(signals, pca, trials))
    return outcomes


def _trial(realistic: bool, pca: bool, seed: int, omega: float) -> tuple[Pipeline, float]:
    features = paper_features(
        paper_signals(realistic, np.random.default_rng(seed)).reshape(-1, SAMPLES)
    )
    labels = np.repeat(CLASSES, RECORDS)
    training = np.arange(len(labels)) % RECORDS < TRAINING_RECORDS
    pipeline = paper_pipeline(seed, pca, omega).fit(features[training], labels[training])
    return pipeline, pipeline.score(features[~training], labels[~training])


def _outcome(signals: str, pca: bool, trials: list[tuple[Pipeline, float]]) -> Outcome:
    networks = [pipeline[-1] for pipeline, _ in trials]
    accuracies = np.array([accuracy for _, accuracy in trials])
    curves = np.array(
        [np.pad(n.loss_curve_, (0, MAX_EPOCHS - n.n_iter_), "edge") for n in networks]
    )
    terms = len(CLASSES) ** 2 * TRAINING_RECORDS
    median_curve = np.median(curves, axis=0)
    return Outcome(
        signals,
        pca,
        len(trials),
        round(np.median([network.n_features_in_ for network in networks])),
        float(accuracies.mean()),
        (float(accuracies.min()), float(accuracies.max())),
        float(np.mean(accuracies >= PUBLISHED[pca][0] - 1e-9)),
        _epochs_to_target(curves),
        _epochs_to_target(2 * curves / terms),
        {int(epoch): float(median_curve[epoch - 1]) for epoch in _CURVE_EPOCHS},
        TARGET_ERROR,
        *PUBLISHED[pca],
    )


def _epochs_to_target(curves: NDArray[Any]) -> int | None:
    reached = curves <= TARGET_ERROR
    median = np.median(np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf))
    return round(median) if np.isfinite(median) else None
