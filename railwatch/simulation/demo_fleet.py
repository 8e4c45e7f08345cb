"""The fleet of `railwatch demo`: nine days of readings, and waveforms of their last minutes."""

from dataclasses import replace

import msgspec

from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.faults import UNIT, Pattern, Planted
from railwatch.simulation.fleet import DEFAULT_START_NS, Fleet
from railwatch.simulation.timetable import DAY_S, HOUR_S

_READINGS_S = 9 * DAY_S + 10 * HOUR_S  # a trend takes a week to show
_WAVEFORMS_S = 120
_WAVEFORMS_START_NS = DEFAULT_START_NS + round((_READINGS_S - _WAVEFORMS_S) * NS_PER_S)


def demo_fleets() -> tuple[Fleet, Fleet]:
    """The same twelve vehicles, sending readings and sending waveforms."""
    readings = Fleet(
        kinds=["readings"],
        duration_s=_READINGS_S,
        reading_period_s=180,
        tunnels=False,
        planted=[
            _health("T007", "motor", "C41", "lasting", "worse", from_day=7, days=2.3),
            _health("T003", "breaker", "C32", "lasting", "bad", from_day=6, days=3),
            _health("T011", "supercapacitor", "C13", "wear", "ordinary", from_day=0, days=9.5),
        ],
    )
    waveforms = replace(
        readings,
        kinds=["waveforms"],
        start_ns=_WAVEFORMS_START_NS,
        duration_s=_WAVEFORMS_S,
        planted=[
            _waveform("T010", "sag", from_s=31.4, every_s=11.3),
            _waveform("T002", "voltage_fluctuation", from_s=48),
            _waveform("T005", "pulse_transient", from_s=20.3, every_s=9.1),
            _waveform("T008", "harmonics", from_s=66),
        ],
    )
    return readings, waveforms


def _health(
    vehicle: str,
    component: str,
    index: str,
    pattern: Pattern,
    level: str,
    from_day: float,
    days: float,
) -> Planted:
    start_ns = DEFAULT_START_NS + round(from_day * DAY_S * NS_PER_S)
    fault = Planted(vehicle, "", "health", component, pattern, start_ns, None, pattern != "wear")
    return msgspec.structs.replace(fault, index=index, level=level, growth_s=days * DAY_S)


def _waveform(vehicle: str, fault: str, from_s: float, every_s: float | None = None) -> Planted:
    start_ns = _WAVEFORMS_START_NS + round(from_s * NS_PER_S)
    pattern: Pattern = "recurring" if every_s else "lasting"
    return Planted(vehicle, UNIT, "waveform", fault, pattern, start_ns, None, True, every_s)
