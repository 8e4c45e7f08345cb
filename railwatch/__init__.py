"""Condition monitoring for a rail fleet. The names below are the public API: docs/python-api.md."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from railwatch.api import diagnose
    from railwatch.connectors.recordings import read_recording
    from railwatch.processors.diagnosis.network_estimator import WaveletNetwork
    from railwatch.processors.diagnosis.transformers import WaveformFeatures, WaveletPacketEnergy
    from railwatch.schemas.errors import RailwatchError

__all__ = [
    "RailwatchError",
    "WaveformFeatures",
    "WaveletNetwork",
    "WaveletPacketEnergy",
    "diagnose",
    "read_recording",
]

# Loaded on first use, so that the command line starts without NumPy or scikit-learn.
_MODULES = {
    "RailwatchError": "schemas.errors",
    "WaveformFeatures": "processors.diagnosis.transformers",
    "WaveletNetwork": "processors.diagnosis.network_estimator",
    "WaveletPacketEnergy": "processors.diagnosis.transformers",
    "diagnose": "api",
    "read_recording": "connectors.recordings",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'railwatch' has no attribute {name!r}")
    return getattr(importlib.import_module(f"railwatch.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
