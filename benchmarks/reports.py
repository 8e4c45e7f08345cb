"""CPU time, peak memory and size of reports, on small and large inputs.

    python -m benchmarks.reports [FOLDER]

Each figure is one whole command, start-up included, with compiled code already cached. A command
on files runs with and without --report. The inputs take 350 MB, and are kept if FOLDER is given.
"""

import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.files import RATE_HZ, measure


def write_recording(path: Path, seconds: int) -> None:
    """Three phases, in which one fault after another takes turns with a healthy second."""
    import numpy as np
    from scipy.io import wavfile

    from railwatch.schemas.diagnosis import FAULTS
    from railwatch.simulation.fleet import Fleet
    from railwatch.simulation.sample_files import sample_waveform

    rng, fleet = np.random.default_rng(0), Fleet(sample_rate_hz=RATE_HZ)
    parts = [
        sample_waveform(
            rng, fleet, fault, "isolated" if "transient" in fault else "lasting", 1.4, 4
        )
        for fault in FAULTS
    ]
    wavfile.write(path, RATE_HZ, np.resize(np.hstack(parts).T, (seconds * RATE_HZ, 3)))


def write_table(path: Path, vehicles: int, rows: int, period_s: int) -> None:
    """Half of the vehicles have a fault. Nights are silent, so the run is cut at `rows`."""
    from railwatch.simulation.fleet import Fleet
    from railwatch.simulation.sample_files import sample_table

    duration_s = 1.5 * rows / vehicles * period_s
    fleet = Fleet(
        vehicles=vehicles, duration_s=duration_s, reading_period_s=period_s, kinds=["readings"]
    )
    path.write_bytes(b"".join(sample_table(fleet).splitlines(keepends=True)[: 1 + rows]))


JOBS: list[tuple[str, str, Callable[..., None], tuple[int, ...]]] = [
    ("diagnose", "4_seconds.wav", write_recording, (4,)),
    ("diagnose", "1_hour.wav", write_recording, (3600,)),
    ("assess", "1000_rows.csv", write_table, (4, 1000, 10)),
    ("assess", "million_rows_10s.csv", write_table, (300, 1_000_000, 10)),
    ("assess", "million_rows_60s.csv", write_table, (300, 1_000_000, 60)),  # a window a row
]


def run(folder: Path) -> None:
    def show(title: str, arguments: list[str], report: Path | None) -> None:
        _, cpu_s, peak_mb = measure([*arguments, *(["--report", str(report)] if report else [])])
        size = f"{report.stat().st_size / 1000:,.0f}" if report else ""
        print(f"{title:<42}{cpu_s:>8.2f}{peak_mb:>9.0f}{size:>11}", flush=True)

    measure(["demo", "--report", str(folder / "demo.html")])  # fills the cache of compiled code
    print(f"{'command':<42}{'CPU s':>8}{'peak MB':>9}{'report kB':>11}")
    show("demo", ["demo"], folder / "demo.html")
    for command, name, write, sizes in JOBS:
        path = folder / name
        if not path.exists():
            # In a process of its own, since a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(write, path, *sizes).result()
        show(f"{command} {name}", [command, str(path)], None)
        show(f"{command} {name} --report", [command, str(path)], path.with_suffix(".html"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        folder.mkdir(parents=True, exist_ok=True)
        run(folder)
