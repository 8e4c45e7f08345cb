"""Each vehicle's day: when it is powered, when it drives, and when it is out of radio reach.

Times are seconds from the run's start. The day is laid out from that start, not from midnight, so
that a run at any hour finds the fleet in service.
"""

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]
Vehicles = NDArray[np.int64]

HOUR_S = 3600.0
DAY_S = 24 * HOUR_S

_COMMAND_AT_S = 4.0  # from the electronics waking to the inverter's start command
_DEPARTURE_S = 15.0
_RESTART_S = 45.0  # the inverter is off this long at the afternoon's change of cab
_STABLED_S = 2400.0  # powered but parked, after service
_SIGN_OFF_S = 60.0  # the electronics outlive the inverter by this long
_UPLOAD_SPEED = 10.0  # seconds of backlog sent in a second
_TUNNEL_INTERVAL_S = 1800.0
_OUTAGE_S = 1200.0  # one tunnel in `_OUTAGE_EVERY` is a long loss of signal
_OUTAGE_EVERY = 24


class Timetable:
    """Daily power cycles. Those in `late_risers` power up just after the run starts."""

    def __init__(self, rng: np.random.Generator, late_risers: NDArray[np.bool_]) -> None:
        count = len(late_risers)
        self.wakes_s = np.where(
            late_risers, rng.uniform(1, 10, count), -rng.uniform(0.5, 2, count) * HOUR_S
        )
        self._restarts_s = rng.uniform(13, 14, count) * HOUR_S
        self._parks_s = rng.uniform(17.5, 19, count) * HOUR_S
        self._precharges_s = rng.uniform(0.2, 2.5, count)
        self._rises_s = rng.uniform(0.3, 6, count)
        self._falls_s = rng.uniform(0.1, 6, count)

    def awake_s(self, vehicles: Vehicles, times_s: Seconds) -> Seconds:
        """The time since each vehicle last woke."""
        return (times_s - self.wakes_s[vehicles]) % DAY_S

    def is_sending(self, vehicles: Vehicles, times_s: Seconds) -> NDArray[np.bool_]:
        return self.awake_s(vehicles, times_s) < self._parks_s[vehicles] + _STABLED_S + _SIGN_OFF_S

    def in_service(self, vehicles: Vehicles, times_s: Seconds) -> NDArray[np.bool_]:
        awake_s = self.awake_s(vehicles, times_s)
        restarting = np.abs(awake_s - self._restarts_s[vehicles] - _RESTART_S / 2) < _RESTART_S
        return (awake_s >= _DEPARTURE_S) & (awake_s < self._parks_s[vehicles]) & ~restarting

    def warmth(self, vehicles: Vehicles, times_s: Seconds) -> NDArray[np.float64]:
        """0 for a cold drive and 1 for one at its working temperature."""
        awake_s = self.awake_s(vehicles, times_s)
        return np.minimum(awake_s / 1500, 1 - (awake_s - self._parks_s[vehicles]) / 900).clip(0, 1)

    def commanded_spans(self, vehicle: int) -> list[tuple[float, float]]:
        """When the inverter is told to run, in seconds since waking."""
        restart_s = float(self._restarts_s[vehicle])
        stop_s = float(self._parks_s[vehicle]) + _STABLED_S
        return [(_COMMAND_AT_S, restart_s), (restart_s + _RESTART_S, stop_s)]

    def output_knots(self, vehicle: int) -> tuple[Seconds, NDArray[np.float64]]:
        """The corners of the output's envelope: seconds since waking, and per-unit level."""
        times_s = []
        for on_s, off_s in self.commanded_spans(vehicle):
            rise_s = on_s + self._precharges_s[vehicle]
            times_s += [rise_s, rise_s + self._rises_s[vehicle]]
            times_s += [off_s, off_s + self._falls_s[vehicle]]
        return np.array(times_s), np.resize([0.0, 1.0, 1.0, 0.0], len(times_s))


class Tunnels:
    """Losses of signal, after which a vehicle uploads what it buffered.

    Even vehicles send their backlog first. Odd ones send it alongside live data.
    """

    def __init__(self, rng: np.random.Generator, count: int, duration_s: float) -> None:
        # A short run gets short tunnels, so that it still has some.
        self._entries_s = rng.uniform(0.1, 1.5, count) * min(duration_s, _TUNNEL_INTERVAL_S)
        self._lengths_s = rng.uniform(0.3, 1, count) * min(duration_s / 5, 180)
        self._outages = rng.integers(1, _OUTAGE_EVERY, count)

    def _latest(self, vehicles: Vehicles, times_s: Seconds) -> tuple[Seconds, Seconds]:
        """The time since the latest tunnel's entry, and that tunnel's length."""
        number, since_s = np.divmod(times_s - self._entries_s[vehicles], _TUNNEL_INTERVAL_S)
        is_outage = number % _OUTAGE_EVERY == self._outages[vehicles]
        lengths_s = np.where(is_outage, _OUTAGE_S, self._lengths_s[vehicles])
        return since_s, np.where(number < 0, 0, lengths_s)

    def delays_s(self, vehicles: Vehicles, times_s: Seconds) -> Seconds:
        """How long a message that is ready at this time waits to be sent."""
        since_s, lengths_s = self._latest(vehicles, times_s)
        queued = (since_s < lengths_s) | (vehicles % 2 == 0)
        return queued * np.maximum(lengths_s + since_s / _UPLOAD_SPEED - since_s, 0)

    def backlogs_s(self, vehicles: Vehicles, times_s: Seconds) -> Seconds:
        """An upper bound on the age of the oldest unsent message."""
        since_s, lengths_s = self._latest(vehicles, times_s)
        return np.where(since_s <= lengths_s / (1 - 1 / _UPLOAD_SPEED), since_s, 0)
