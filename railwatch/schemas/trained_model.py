"""What the file of a model made by `railwatch train` says of it."""

from typing import Annotated, Literal

import msgspec

Method = Literal["default", "paper"]

MIN_WINDOW_SAMPLES = 64
MAX_WINDOW_SAMPLES = 2**18
MAX_CHANNELS = 32
MAX_CLASSES = 200
RATE_TOLERANCE = 0.005  # a rate read from a time column is rarely exact

_Positive = Annotated[float, msgspec.Meta(gt=0)]
_Period = Annotated[float, msgspec.Meta(ge=4, le=MAX_WINDOW_SAMPLES)]


def is_healthy(label: str) -> bool:
    return label.casefold() in ("normal", "healthy")


class FeatureSettings(msgspec.Struct, frozen=True):
    depth: Annotated[int, msgspec.Meta(ge=4, le=8)]  # of the wavelet packet
    floor: _Positive  # detail smaller than this share of a channel's rms is taken for noise
    least_level: _Positive  # an rms, in the signal's units, that is as good as none
    carrier: tuple[_Period, _Period, _Period] | None  # shortest, usual and longest, in samples


class Provenance(msgspec.Struct, frozen=True):
    recordings: dict[str, int]  # by class
    data_sha256: str  # of the labels and samples
    seed: int
    versions: dict[str, str]
    choices: dict[str, str]  # what validation chose


class ModelCard(msgspec.Struct, frozen=True):
    sample_rate_hz: _Positive
    window_samples: Annotated[int, msgspec.Meta(ge=MIN_WINDOW_SAMPLES, le=MAX_WINDOW_SAMPLES)]
    channels: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_CHANNELS)]
    # A lone class is the healthy one, and the model then tells only normal from unknown.
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_CLASSES)]
    features: FeatureSettings | None  # None for the published method's energy shares
    provenance: Provenance

    def facts(self) -> dict[str, str]:
        window_s = self.window_samples / self.sample_rate_hz
        facts = {
            "rate": f"{self.sample_rate_hz:g} Hz",
            "window": f"{self.window_samples} samples ({window_s:.3g} s)",
            "channels": ", ".join(self.channels),
        }
        if self.features and self.features.carrier:
            facts["carrier"] = f"{self.sample_rate_hz / self.features.carrier[1]:.3g} Hz"
        return facts | self.provenance.choices


class Confusion(msgspec.Struct, frozen=True):
    """How many windows of each true class (rows) got each label (columns)."""

    classes: tuple[str, ...]
    expected: tuple[str, ...]  # the right label for each class
    labels: tuple[str, ...]
    counts: list[list[int]]

    @property
    def right(self) -> list[int]:
        """By class."""
        rows = zip(self.counts, self.expected, strict=True)
        return [row[self.labels.index(label)] for row, label in rows]

    @property
    def windows(self) -> int:
        return sum(map(sum, self.counts))

    @property
    def accuracy(self) -> float | None:
        return sum(self.right) / self.windows if self.windows else None


class Miss(msgspec.Struct, frozen=True):
    """A recording with wrongly labelled windows."""

    file: str
    windows: int
    wrong: int
    mistaken_for: str  # most often


class Evaluation(msgspec.Struct, frozen=True):
    """A model's results on windows that it was not trained on."""

    basis: str  # how those windows were kept apart
    confusion: Confusion
    misses: list[Miss]  # worst first
    notes: list[str]
