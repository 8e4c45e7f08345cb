"""Time and peak memory of inspect, diagnose and assess, on small and large files of each format.

    python benchmarks/files.py [FOLDER] [--only WORD]

Each figure is one whole command, start-up included, with compiled code already cached. The large
files take 1.5 GB, and are kept for the next run if FOLDER is given.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

RATE_HZ = 4096
SECONDS = {"small": 3, "large": 3600}
ROWS = {"small": 1_000, "large": 1_000_000}
RECORDINGS = ("float.wav", "pcm16.wav", "binary.cfg", "ascii.cfg", "table.csv")
READINGS = ("wide.csv", "long.csv", "european.csv", "sparse.csv")


def write_recording(path: Path, seconds: int) -> None:
    """Three healthy phases of 220 V."""
    import numpy as np
    import polars as pl
    from scipy.io import wavfile

    turns = 50 * np.arange(RATE_HZ)[:, None] / RATE_HZ - np.arange(3) / 3
    second = 311 * np.sin(2 * np.pi * turns) + np.random.default_rng(0).normal(0, 1, turns.shape)
    volts = np.tile(second.astype(np.float32), (seconds, 1))
    counts = np.tile(np.round(second * 50).astype("<i2"), (seconds, 1))
    numbers = np.arange(len(volts))
    stamps_us = numbers * 1_000_000 // RATE_HZ
    kind = path.stem.split("_")[-1]
    if path.suffix == ".wav":
        wavfile.write(path, RATE_HZ, volts if kind == "float" else counts // 50)
    elif kind == "table":
        table = pl.DataFrame(volts, ["va", "vb", "vc"]).cast(pl.Decimal(5, 2))
        table.insert_column(0, pl.Series("Time (s)", numbers / RATE_HZ))
        table.write_csv(path, float_precision=6)
    else:
        channels = [f"{n},V{p},{p},,V,0.02,0,0,-32767,32767,1,1,P" for n, p in enumerate("ABC", 1)]
        start = "01/03/2026,08:00:00.000000"
        rates = ["50", "1", f"{RATE_HZ},{len(volts)}"]
        lines = ["depot,bench,1999", "3,3A,0D", *channels, *rates, start, start, kind.upper(), "1"]
        path.write_text("\n".join(lines))
        table = pl.DataFrame({"n": numbers + 1, "us": stamps_us}).cast(pl.UInt32)
        table = table.hstack(pl.DataFrame(counts))
        if kind == "ascii":
            table.write_csv(path.with_suffix(".dat"), include_header=False)
        else:
            table.to_numpy(structured=True).tofile(path.with_suffix(".dat"))


def write_readings(path: Path, rows: int) -> None:
    """Ten vehicles, read once a second; once a minute in `sparse`, so each row is a window."""
    import numpy as np
    import polars as pl

    from railwatch.connectors.profiles import load_profile

    kind = path.stem.split("_")[-1]
    indexes = load_profile().indexes
    instants = rows // len(indexes) if kind == "long" else rows
    row, rng = np.arange(instants), np.random.default_rng(0)
    seconds = 1_772_352_000 + row // 10 * (60 if kind == "sparse" else 1)
    columns = {"time": pl.Series(seconds * 1000).cast(pl.Datetime("ms")), "vehicle": row % 10 + 401}
    for index in indexes:
        _, low, high, _ = index.limits
        healthy = 0.7 * high if high < np.inf else 1.02 * low
        columns[index.code] = np.round(healthy * rng.normal(1, 0.005, instants), 2)
    table = pl.DataFrame(columns)
    if kind == "long":
        table = table.unpivot(index=["time", "vehicle"], variable_name="index")
    if kind == "european":
        table.write_csv(
            path, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M:%S"
        )
    else:
        table.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def measure(arguments: list[str]) -> tuple[float, float, float]:
    """Elapsed seconds, CPU seconds and peak megabytes of one command."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "railwatch", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: railwatch {' '.join(arguments)}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run(folder: Path, only: str) -> None:
    jobs = [(command, name) for name in RECORDINGS for command in ("inspect", "diagnose")]
    jobs += [("assess", name) for name in READINGS]
    print(f"{'command':<10}{'file':<22}{'seconds':>9}{'CPU s':>9}{'peak MB':>9}")
    for size in SECONDS:
        for command, name in jobs:
            path = folder / f"{size}_{name}"
            if only not in f"{command} {path.name}":
                continue
            if not path.exists():
                # In a process of its own, since a child's peak memory starts at its parent's.
                write, count = (
                    (write_readings, ROWS) if name in READINGS else (write_recording, SECONDS)
                )
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    pool.submit(write, path, count[size]).result()
            arguments = [command, str(path), "--json"]
            if size == "small":
                measure(arguments)  # fills the cache of compiled code
            elapsed_s, cpu_s, peak_mb = measure(arguments)
            row = f"{command:<10}{path.name:<22}{elapsed_s:>9.2f}{cpu_s:>9.2f}{peak_mb:>9.0f}"
            print(row, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", default="", help="run the rows that hold this text")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (given.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        run(given.folder or Path(scratch), given.only)
