"""The sixteen traction indexes of simulated drives, as a pure function of vehicle and time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.faults import Planted
from railwatch.simulation.timetable import DAY_S, Seconds, Timetable, Vehicles

# fmt: off
_INDEXES = {
    # code  at rest  warm  loaded  moving  noise  spread
    "C11": (750,     0,    -60,    0,      6,     15),   # supercapacitor voltage, V
    "C12": (0,       0,    520,    0,      8,     0),    # supercapacitor current, A
    "C13": (98,      0,    0,      0,      0.02,  1.5),  # capacitance, % of rated
    "C14": (16,      16,   2,      0,      0.2,   4),    # cell temperature, °C
    "C21": (0,       0,    0,      380,    2,     0),    # inverter output voltage, V
    "C22": (0,       0,    235,    0,      1.5,   0),    # inverter output current, A
    "C23": (11,      0,    -8.5,   0,      0.1,   0.3),  # distortion, %, high at light load
    "C24": (4,       0,    -3.3,   0,      0.05,  0.1),  # current unbalance, %
    "C25": (88,      0,    10.5,   0,      0.05,  0.1),  # efficiency, %, low at light load
    "C26": (16,      34,   7,      0,      0.3,   4),    # heatsink temperature, °C
    "C31": (102,     0,    0,      0,      0.3,   3),    # breaker opening time, % of as-new
    "C32": (106,     0,    0,      0,      0.3,   6),    # contact resistance, % of as-new
    "C33": (16,      32,   4,      0,      0.3,   5),    # terminal temperature, °C
    "C41": (0,       0,    0.3,    2.2,    0.05,  0),    # motor vibration, mm/s
    "C42": (4,       22,   0,      0,      0.2,   3),    # bearing temperature rise, K
    "C43": (20,      90,   10,     0,      0.6,   8),    # winding temperature, °C
}
# A run between stops, as (share of the run, load, speed): pull away, cruise, coast, brake, wait.
_RUN = np.array([
    (0.00, 1.0, 0.0), (0.22, 1.0, 1.0), (0.23, 0.9, 1.0), (0.45, 0.9, 1.0), (0.46, 0.2, 1.0),
    (0.64, 0.2, 0.9), (0.65, 0.95, 0.9), (0.84, 0.95, 0.0), (0.85, 0.0, 0.0), (1.00, 0.0, 0.0),
]).T
# fmt: on
CODES = tuple(_INDEXES)
_AT_REST, *_RESPONSES, _NOISE, _SPREAD = np.array(list(_INDEXES.values()), dtype=float).T
_CURRENT, _VIBRATION = CODES.index("C12"), CODES.index("C41")
_LOWEST = np.where(np.arange(len(CODES)) == _CURRENT, -np.inf, 0)

# Where the built-in profile rates an index 1, and where 0.
_LIMITS = {
    "C13": (95, 80),
    "C14": (45, 65),
    "C26": (70, 90),
    "C32": (120, 200),
    "C41": (3.5, 7.1),
    "C42": (40, 70),
    "C43": (155, 200),
}
_RATINGS = {"ordinary": 0.46, "bad": 0.19, "worse": -0.1}
_WEAR_PER_DAY = 0.01  # of the rating
_MOST_WEAR = 0.15  # over a run, which keeps a worn component `ordinary`
_GLITCH = 999.0
_NOISE_ROWS = 65_521  # a prime, so that no reading period falls in step with it


class Drives:
    """Readings of every drive in a fleet. Row `vehicle * drives + drive` is one drive's."""

    def __init__(
        self,
        rng: np.random.Generator,
        timetable: Timetable,
        drives: int,
        faults: Sequence[tuple[int, Planted]],
        start_ns: int,
        duration_s: float,
    ) -> None:
        count = len(timetable.wakes_s)
        self._timetable = timetable
        self._drives = drives
        self._faults = faults
        self._start_ns = start_ns
        self._wear_per_s = min(_WEAR_PER_DAY / DAY_S, _MOST_WEAR / duration_s)
        self._runs_s = rng.uniform(80, 110, count)
        self._at_rest = _AT_REST + _SPREAD * rng.uniform(-1, 1, (count * drives, len(CODES)))
        self._noise = _NOISE * rng.standard_normal((_NOISE_ROWS, len(CODES))).clip(-4, 4)
        self._noise_offsets = rng.integers(_NOISE_ROWS, size=count * drives)

    def values(
        self, rows: Vehicles, ticks: NDArray[np.int64], times_s: Seconds
    ) -> NDArray[np.float64]:
        """Shape (n, CODES). `ticks` number each drive's readings."""
        vehicles = rows // self._drives
        in_service = self._timetable.in_service(vehicles, times_s)
        place = self._timetable.awake_s(vehicles, times_s) / self._runs_s[vehicles] % 1
        load = np.interp(place, _RUN[0], _RUN[1]) * in_service
        speed = np.interp(place, _RUN[0], _RUN[2]) * in_service
        warmth = self._timetable.warmth(vehicles, times_s)

        values = self._at_rest[rows]
        for cause, response in zip((warmth, load, speed), _RESPONSES, strict=True):
            values += cause[:, None] * response
        values[place > 0.645, _CURRENT] *= -1  # braking charges the supercapacitor
        for row, fault in self._faults:
            onset_s = (fault.start_ns - self._start_ns) / NS_PER_S
            hit = np.flatnonzero((rows == row) & (times_s >= onset_s))
            column = CODES.index(str(fault.index))
            if fault.end_ns:
                values[hit[times_s[hit] < (fault.end_ns - self._start_ns) / NS_PER_S], column] = (
                    _GLITCH
                )
                continue
            # Vibration needs the motor to turn, and heat needs it to have worked.
            shows = load[hit] > 0 if column == _VIBRATION else 1.0
            if _RESPONSES[0][column]:
                shows = warmth[hit]
            if fault.growth_s:
                shows = shows * np.minimum((times_s[hit] - onset_s) / fault.growth_s, 1)
            healthy = values[hit, column]
            values[hit, column] += (self._faulty(fault, times_s[hit]) - healthy) * shows
        values += self._noise[(ticks + self._noise_offsets[rows]) % _NOISE_ROWS]
        return np.maximum(values, _LOWEST).round(2)

    def _faulty(self, fault: Planted, times_s: Seconds) -> NDArray[np.float64]:
        ideal, failed = _LIMITS[str(fault.index)]
        wear = self._wear_per_s * (fault.pattern == "wear" and not fault.growth_s) * times_s
        return failed + (ideal - failed) * (_RATINGS[str(fault.level)] - wear)
