"""Recorded waveforms: WAV, COMTRADE and delimited text."""

from railwatch.connectors.recordings.formats import (
    distinct_recordings,
    is_recording,
    read_recording,
)
from railwatch.connectors.recordings.recording import Recording, Stretch

__all__ = ["Recording", "Stretch", "distinct_recordings", "is_recording", "read_recording"]
