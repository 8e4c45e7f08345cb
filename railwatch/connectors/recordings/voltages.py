"""Which of a recording's channels are the phase voltages, and in what unit."""

import re

from railwatch.connectors.recordings.recording import Recording
from railwatch.processors.diagnosis.channels import phase_channels
from railwatch.schemas.errors import RailwatchError

SAMPLES_LOOKED_AT = 20_000

_VOLTS = re.compile(r"(k|kilo|m|milli)?(?:v|volts?)(?: ?ac)?")
_PREFIXES = {None: 1.0, "k": 1e3, "kilo": 1e3, "m": 1e-3, "milli": 1e-3}
_UNTELLING_UNITS = ("", "-", "none", "pu", "counts")
_NOT_A_PHASE = re.compile(r"(?<![a-z])([uv][ _-]?[n0og]$|[uv]?dc)|neutral|^n$")
_PHASE = re.compile(r"(?<![a-z])[uv]?[ _-]*l?([abcrstuvw123]|ab|bc|ca|12|23|31)(?:-?n)?$")
_TRIPLES = [
    set(names.split()) for names in ("a b c", "r s t", "u v w", "1 2 3", "ab bc ca", "12 23 31")
]


def volts_per(unit: str) -> float | None:
    match = _VOLTS.fullmatch(unit.strip().lower())
    return _PREFIXES[match[1]] if match else None


def phase_voltages(recording: Recording) -> Recording:
    """Narrows the channels by their units, which a stream lacks, then by name as a stream does."""
    channels = list(zip(recording.channels, recording.units, strict=True))
    names = [name for name, unit in channels if volts_per(unit)]
    names = names or [name for name, unit in channels if unit.lower() in _UNTELLING_UNITS]
    if not names:
        listed = ", ".join(recording.channels)
        raise RailwatchError(f"none of {listed} is a voltage; name channels with --channels")
    names = [name for name in names if not _NOT_A_PHASE.search(name.lower())] or names
    if any(volts_per(unit) for _, unit in channels):
        sets = [names[i : i + 3] for i in range(len(names) - 2) if _are_phases(names[i : i + 3])]
        # Relays record each phase's magnitude beside its waveform.
        sets = [three for three in sets if len(sets) == 1 or _alternate(recording, three)]
        if len(sets) == 1:
            names = sets[0]
    return recording.with_channels([names[i] for i in phase_channels(tuple(names), ())])


def _are_phases(names: list[str]) -> bool:
    return {match and match[1] for match in (_PHASE.search(n.lower()) for n in names)} in _TRIPLES


def _alternate(recording: Recording, names: list[str]) -> bool:
    samples = recording.with_channels(names).read(0, min(recording.length, SAMPLES_LOOKED_AT))
    return bool((samples < 0).any() and (samples > 0).any())
