"""Episodes: one per fault, however many windows show it."""

import msgspec

from railwatch.schemas.base import Section


class EpisodeSettings(Section):
    """When a fault becomes an episode."""


class Excerpt(msgspec.Struct, frozen=True):
    """A few cycles of the waveform, kept after Kafka has forgotten them."""

    time_ns: int
    sample_rate_hz: float
    channels: dict[str, list[float]]


class Episode(msgspec.Struct, frozen=True):
    """One transition of an episode."""

    id: str
    vehicle: str
    unit: str  # the inverter, or the drive for a health episode
    kind: str  # waveform or health
    fault: str
    state: str  # open, escalated or closed
    time_ns: int  # of this transition
    started_ns: int
    severity: str  # warning or critical
    action: str
    evidence: str
    muted: bool
    model_id: str
    excerpt: Excerpt | None = None
