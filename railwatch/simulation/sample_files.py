"""Sample files for trying the commands that need no server."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.io import wavfile

from railwatch.schemas.diagnosis import NORMAL
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.faults import UNIT, Pattern, Planted
from railwatch.simulation.fleet import Fleet
from railwatch.simulation.inverter import Inverter, Samples, noise_bank
from railwatch.simulation.timetable import Timetable

MAX_ROWS = 2_000_000  # of a table, which is built in memory

_EXAMPLES: dict[str, Pattern] = {
    NORMAL: "lasting",
    "sag": "isolated",
    "pulse_transient": "isolated",
    "harmonics": "lasting",
    "voltage_fluctuation": "lasting",
    "frequency_variation": "lasting",
}
_EXAMPLE_S, _EXAMPLE_ONSET_S = 5, 2.4
_CLASSES = (NORMAL, "harmonics", "unbalance", "voltage_fluctuation")
_RECORDINGS_PER_CLASS = {"train": 12, "test": 4}
_LABELLED_S = 2


def write_sample_files(fleet: Fleet, folder: Path) -> None:
    """`fleet` gives the readings, and the recordings' seed, rate and nominal values."""
    if fleet.vehicles * fleet.drives * fleet.duration_s / fleet.reading_period_s > MAX_ROWS:
        raise RailwatchError(
            f"a sample table holds at most {MAX_ROWS:,} rows: shorten --duration, "
            "or lengthen --reading-period"
        )
    files = {folder / name: content for name, content in _files(fleet)}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise RailwatchError(f"{path} exists and holds something else: choose another folder")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _files(fleet: Fleet) -> Iterator[tuple[str, bytes]]:
    yield "fleet.csv", sample_table(fleet)
    before_ns = fleet.start_ns - round(fleet.duration_s * NS_PER_S)
    # With another seed, limits learned from it haven't seen the very readings they are tried on.
    healthy = replace(fleet, faulty_share=0, start_ns=before_ns, seed=fleet.seed ^ 1)
    yield "healthy.csv", sample_table(healthy)
    rng = np.random.default_rng(fleet.seed)
    for fault, pattern in _EXAMPLES.items():
        recording = sample_waveform(rng, fleet, fault, pattern, _EXAMPLE_ONSET_S, _EXAMPLE_S)
        yield f"recordings/{fault}.wav", _wav(recording, fleet)
    for split, count in _RECORDINGS_PER_CLASS.items():
        for fault in _CLASSES:
            for number in range(1, count + 1):
                recording = sample_waveform(rng, fleet, fault, "lasting", 0, _LABELLED_S)
                yield f"{split}/{fault}/{number:02}.wav", _wav(recording, fleet)


def sample_table(fleet: Fleet) -> bytes:
    """The fleet's readings as CSV, in order of time."""
    table = pl.concat(
        pl.DataFrame(
            {"time": batch.times_ns, "vehicle": batch.vehicles, "drive": batch.drives}
            | dict(zip(batch.codes, batch.values.T, strict=True))
        )
        for batch in fleet.reading_batches()
    )
    table = table.sort("time", "vehicle", "drive").cast({"time": pl.Datetime("ns")})
    table = table if fleet.drives > 1 else table.drop("drive")
    return table.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.fZ").encode()


def sample_waveform(
    rng: np.random.Generator,
    fleet: Fleet,
    fault: str,
    pattern: Pattern,
    onset_s: float,
    length_s: int,
) -> Samples:
    """Three phases of a running inverter, in volts."""
    rate_hz = round(fleet.sample_rate_hz)
    onset_ns = round(onset_s * NS_PER_S)
    planted = Planted("", UNIT, "waveform", fault, pattern, onset_ns, None, raises_episode=False)
    inverter = Inverter(
        rng,
        Timetable(rng, late_risers=np.array([False])),
        0,
        None if fault == NORMAL else planted,
        0,
        rate_hz,
        noise_bank(rng, rate_hz),
        fleet.nominal_voltage_v,
        fleet.nominal_frequency_hz,
    )
    return np.hstack([inverter.block(n) for n in range(length_s)])


def _wav(samples: Samples, fleet: Fleet) -> bytes:
    wav = io.BytesIO()
    wavfile.write(wav, round(fleet.sample_rate_hz), samples.T)
    return wav.getvalue()
