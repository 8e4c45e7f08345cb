"""Recorded waveforms: WAV, COMTRADE and delimited text."""

from railwatch.connectors.recordings.formats import is_recording, read_recording
from railwatch.connectors.recordings.recording import Recording, Stretch

__all__ = ["Recording", "Stretch", "is_recording", "read_recording"]
