"""WAV files. Float samples are in the signal's own unit, and integer samples are counts."""

import struct
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile

from railwatch.connectors.recordings.recording import Recording, Stretch, channel_names
from railwatch.schemas.errors import RailwatchError


def read_wav(path: Path) -> Recording:
    try:
        rate, data = _load(path)
    except (ValueError, EOFError, struct.error, ZeroDivisionError, UnboundLocalError) as error:
        is_cut = isinstance(error, (EOFError, struct.error)) or "mmap length" in str(error)
        cause = "it ends before its header says" if is_cut else error
        raise RailwatchError(f"not a readable WAV file: {cause}") from None
    if rate <= 0:
        raise RailwatchError("not a readable WAV file: its sample rate is 0")
    width = data.shape[1] if data.ndim > 1 else 1

    def rows(start: int, stop: int) -> NDArray:
        if not isinstance(data, np.memmap):
            return data[start:stop].reshape(-1, width)
        # A map of its own for each block: pages that stayed mapped would count as our memory.
        offset = data.offset + start * width * data.itemsize
        block = np.memmap(path, data.dtype, "r", offset, (stop - start, width))
        return block.astype(np.int16) - 128 if data.dtype == np.uint8 else block

    return Recording(
        path=path,
        channels=channel_names([""] * width),
        units=("" if data.dtype.kind == "f" else "counts",) * width,
        columns=tuple(range(width)),
        rows=rows,
        stretches=(Stretch(0, len(data), 0.0, float(rate)),),
    )


def _load(path: Path) -> tuple[int, NDArray]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # chunks of metadata
        try:
            return wavfile.read(path, mmap=True)
        except ValueError as error:
            if "3-byte" not in str(error):
                raise
        warnings.filterwarnings("error", "Reached EOF")
        try:
            rate, data = wavfile.read(path)
        except (wavfile.WavFileWarning, ValueError):
            raise EOFError from None
    data >>= 8  # SciPy puts 24 bits at the top of 32
    return rate, data
