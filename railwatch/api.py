"""Diagnoses an array as `railwatch diagnose` does a file."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from railwatch.connectors.recordings import Recording, Stretch
from railwatch.connectors.recordings.recording import channel_names
from railwatch.replay.diagnose_files import FileDiagnoser, FileWindow
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.message_limits import MAX_CHANNELS


def diagnose(
    samples: ArrayLike,
    sample_rate_hz: float,
    *,
    nominal_voltage_v: float = 220.0,
    nominal_frequency_hz: float = 50.0,
    model: str | Path | None = None,
) -> list[FileWindow]:
    """Each window of `samples`, with its `start_s`, `duration_s` and `verdict`.

    `samples` is one channel, or (channels, samples). NaN marks a missing sample, which no window
    spans. `model` is a file from `railwatch train`; its channels are taken in order.
    """
    array = np.atleast_2d(np.asarray(samples, np.float32))
    if array.ndim > 2 or not array.size or len(array) > MAX_CHANNELS:
        raise RailwatchError(f"samples must be shaped (channels, samples), not {array.shape}")
    if not 0 < sample_rate_hz < math.inf:
        raise RailwatchError("sample_rate_hz must be above 0")
    try:
        unit = UnitSettings(
            nominal_voltage_v=nominal_voltage_v,
            nominal_frequency_hz=nominal_frequency_hz,
            model=None if model is None else Path(model),
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise RailwatchError(f"{first['loc'][0]}: {first['msg']}") from None
    unnamed = ("",) * len(array)
    recording = Recording(
        path=Path("samples"),
        channels=channel_names(unnamed),
        units=unnamed,
        columns=tuple(range(len(array))),
        rows=lambda start, stop: array.T[start:stop],
        stretches=(Stretch(0, array.shape[1], 0.0, float(sample_rate_hz)),),
    )
    return FileDiagnoser(unit).diagnose(recording).windows
