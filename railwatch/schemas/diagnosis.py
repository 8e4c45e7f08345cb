"""Results of waveform diagnosis."""

import msgspec

NORMAL = "normal"
OFF = "off"
UNKNOWN = "unknown"

# The built-in model's faults, most severe first.
FAULTS = (
    "interruption",
    "sag",
    "swell",
    "voltage_fluctuation",
    "frequency_variation",
    "pulse_transient",
    "oscillatory_transient",
    "harmonics",
    "unbalance",
)


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """What a model says of one window. A measurement that the window can't show is None."""

    label: str  # the most severe fault, else normal, off or unknown
    faults: tuple[str, ...]  # most severe first
    confidence: float  # 0 to 1
    rms_v: float  # over the window, the mean of the channels
    rms_min_pu: float | None
    rms_max_pu: float | None
    frequency_hz: float | None
    thd_pct: float | None
    unbalance_pct: float | None
    band_energies: tuple[float, ...]  # eight shares, low to high frequency; zeros for silence
    focus_s: float = 0.0  # where in the window the fault shows best
    notes: tuple[str, ...] = ()  # what this rate or length can't show


class Diagnosis(msgspec.Struct, frozen=True, gc=False):
    """A verdict placed in the fleet and in time."""

    vehicle: str
    unit: str
    time_ns: int  # the window's start
    duration_ns: int
    verdict: Verdict
    model_id: str  # of the model and the settings behind the verdict
    commanded_on: bool | None  # True only if every chunk of the window says so


class WaveformGap(msgspec.Struct, frozen=True, gc=False):
    """A window that lacks samples, reported in place of a diagnosis."""

    vehicle: str
    unit: str
    time_ns: int
    duration_ns: int
    cause: str  # missing_samples, or format_changed for another rate or other channels
    coverage: float  # the share of the window that arrived
