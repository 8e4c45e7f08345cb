"""Labelled recordings, read from a folder for each class."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from railwatch.connectors.recordings import Recording, is_recording, read_recording
from railwatch.connectors.tables.options import TextOptions
from railwatch.processors.diagnosis.learned import match_channels
from railwatch.schemas.diagnosis import NORMAL
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.trained_model import MAX_CHANNELS, MAX_CLASSES, RATE_TOLERANCE

Floats = NDArray[np.float32]
Progress = Callable[[float, float], None]

MAX_TRAINING_SAMPLES = 500_000_000  # of all channels; training holds them in 2 GB
MAX_MAGNITUDE = 1e12


def no_progress(done: float, total: float) -> None:
    pass


class Example(NamedTuple):
    """A recording, or a stretch of one."""

    file: str
    label: str
    samples: Floats  # (channels, samples)


@dataclass(frozen=True)
class Folder:
    """A folder for each class, and how to read the recordings in them."""

    path: Path
    sample_rate_hz: float | None = None
    channels: Sequence[str] | None = None
    options: TextOptions | None = None

    def recordings(self, notes: list[str], progress: Progress) -> Iterator[tuple[str, Recording]]:
        """Each recording with its class, one at a time. Adds to `notes` what was passed over."""
        files = self._files(notes)
        for done, (label, path) in enumerate(files, 1):
            yield label, read_recording(path, self.sample_rate_hz, self.channels, self.options)
            progress(done, len(files))

    def _files(self, notes: list[str]) -> list[tuple[str, Path]]:
        if not self.path.is_dir():
            raise RailwatchError(f"{self.path}: no such folder")
        entries = sorted(path for path in self.path.iterdir() if not _hidden(path.name))
        folders = {path.name: path for path in entries if path.is_dir()}
        if {"train", "test"} <= set(folders):
            raise RailwatchError(
                f"{self.path} holds train and test, not a folder for each class: name one of them"
            )
        loose = [path for path in entries if is_recording(path)]
        if not folders:
            if not loose:
                raise RailwatchError(f"{self.path} holds no recordings (WAV, COMTRADE or text)")
            notes.append("there are no class folders, so every recording is taken as healthy")
            return [(NORMAL, path) for path in loose]
        if loose:
            notes.append(f"passed over, as in no class folder: {_some(loose)}")
        if len(folders) > MAX_CLASSES:
            raise RailwatchError(f"{self.path} has over {MAX_CLASSES} class folders")
        files = []
        for label, folder in folders.items():
            if not label.isprintable():
                raise RailwatchError(f"the folder name {label!r} can't be a label: rename it")
            paths = [
                path
                for path in sorted(folder.rglob("*"))
                if not any(map(_hidden, path.relative_to(folder).parts)) and is_recording(path)
            ]
            if not paths:
                raise RailwatchError(f"{folder} holds no recordings (WAV, COMTRADE or text)")
            files += [(label, path) for path in paths]
        return files


@dataclass(frozen=True)
class LabelledSet:
    examples: list[Example]
    sample_rate_hz: float
    channels: tuple[str, ...]

    @property
    def recordings(self) -> list[Floats]:
        return [example.samples for example in self.examples]

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(example.label for example in self.examples))

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for example in self.examples:
            digest.update(example.label.encode())
            digest.update(example.samples.data)
        return digest.hexdigest()


def read_set(folder: Folder, notes: list[str], progress: Progress = no_progress) -> LabelledSet:
    """All of the folder, which must have one rate and one set of channels."""
    examples: list[Example] = []
    seen: dict[bytes, Example] = {}
    first, total, copies = None, 0, []
    for label, recording in folder.recordings(notes, progress):
        first = first or recording
        places = _fit(recording, first)
        total += recording.length * len(places)
        if total > MAX_TRAINING_SAMPLES:
            raise RailwatchError(
                f"{folder.path} holds over {MAX_TRAINING_SAMPLES:,} samples: train on a part of it"
            )
        example = Example(str(recording.path), label, checked_samples(recording, places))
        # A copy would be validated against itself.
        twin = seen.setdefault(hashlib.sha256(example.samples.data).digest(), example)
        if twin is not example and twin.label == label:
            copies.append(recording.path)
            continue
        if twin is not example:
            notes.append(f"{example.file} and {twin.file} are the same signal in two classes")
        examples.append(example)
    assert first is not None
    if copies:
        notes.append(f"passed over, as copies of other recordings: {_some(copies)}")
    return LabelledSet(examples, first.sample_rate_hz, first.channels)


def checked_samples(recording: Recording, places: Sequence[int]) -> Floats:
    samples = recording.samples[list(places)]
    if samples.size and np.abs(samples).max() > MAX_MAGNITUDE:
        raise RailwatchError(f"{recording.path}: it has samples beyond ±{MAX_MAGNITUDE:g}")
    return samples


def _fit(recording: Recording, first: Recording) -> tuple[int, ...]:
    if len(first.channels) > MAX_CHANNELS:
        raise RailwatchError(
            f"{first.path} has {len(first.channels)} channels: "
            f"choose at most {MAX_CHANNELS} with --channels"
        )
    if not math.isclose(recording.sample_rate_hz, first.sample_rate_hz, rel_tol=RATE_TOLERANCE):
        raise RailwatchError(
            f"{recording.path} is sampled at {recording.sample_rate_hz:g} Hz and {first.path} "
            f"at {first.sample_rate_hz:g} Hz; a model has one rate"
        )
    if (places := match_channels(first.channels, recording.channels)) is None:
        raise RailwatchError(
            f"{recording.path} has the channels {', '.join(recording.channels)} and {first.path} "
            f"has {', '.join(first.channels)}; choose those to use with --channels"
        )
    return places


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _some(paths: list[Path]) -> str:
    more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
    return ", ".join(map(str, paths[:3])) + more
