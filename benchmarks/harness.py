"""Runs a system on pre-filled topics until InfluxDB has its last results, and counts its cost."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.topics import fill
from deploy.provision import fresh_settings, remove
from deploy.stack import Stack, write_settings
from railwatch.connectors.influx import Influx
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import NS_PER_S, Kind
from railwatch.simulation.fleet import Fleet, Message

PARTITIONS = 6
PATIENCE_S = 1200
RAILWATCH = (sys.executable, "-m", "railwatch")
WORKER = (*RAILWATCH, "worker")
ROOT = Path(__file__).parent.parent

_FLEET = Fleet(vehicles=300, faulty_share=0.05, tunnels=False)
WAVEFORMS = replace(_FLEET, kinds=["waveforms"], duration_s=600, chunk_s=0.25)
READINGS = replace(_FLEET, kinds=["readings"], duration_s=21_600)


@dataclass(frozen=True)
class Workload:
    """A filled topic."""

    stack: Stack
    settings: Settings
    fleet: Fleet
    messages: int

    @property
    def kind(self) -> Kind:
        return self.fleet.kinds[0]

    @property
    def window_s(self) -> int:
        return 1 if self.kind == "waveforms" else 60

    @property
    def size(self) -> int:
        """Windows of waveforms, or readings."""
        if self.kind == "readings":
            return self.messages
        return round(self.messages * self.fleet.chunk_s)

    def verdicts(self, influx: Influx, last_only: bool = False) -> dict[tuple[str, int], str]:
        """Up to the last window that every system closes without further input."""
        last_s = (self.fleet.duration_s // self.window_s - 2) * self.window_s
        last_ns = self.fleet.start_ns + round(last_s) * NS_PER_S
        source = (
            "label AS verdict FROM diagnosis"
            if self.kind == "waveforms"
            else "level AS verdict FROM health"
        )
        rows = influx.query(
            f"SELECT vehicle, {source} WHERE time {'=' if last_only else '<='} {last_ns}"
        )
        return {(row["vehicle"], row["time"]): row["verdict"] for row in rows}


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float
    verdicts: dict[tuple[str, int], str]


@contextmanager
def workload(
    stack: Stack, fleet: Fleet, reshape: Callable[[Iterable[Message]], Iterable[Message]] = iter
) -> Iterator[Workload]:
    name = f"bench_{uuid.uuid4().hex[:8]}"
    settings, [kind] = fresh_settings(stack, name, PARTITIONS), fleet.kinds
    unused = "readings_topic" if kind == "waveforms" else "waveforms_topic"
    settings = updated(settings, "kafka", **{unused: ""})
    try:
        count = fill(settings, settings.native_topic(kind), reshape(fleet.messages()))
        yield Workload(stack, updated(settings, "worker", http_port=0), fleet, count)
    finally:
        remove(stack, name)


def updated(settings: Settings, section: str, **keys: object) -> Settings:
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=keys)})


@contextmanager
def fresh_run(load: Workload) -> Iterator[tuple[Workload, Path]]:
    """The same topics with a new group and database, and a folder that holds their settings."""
    name = f"{load.settings.kafka.group}.{uuid.uuid4().hex[:8]}"
    settings = updated(updated(load.settings, "kafka", group=name), "influxdb", database=name)
    folder = load.stack.directory / name
    folder.mkdir()
    write_settings(settings, folder / "railwatch.toml")
    load.stack.influx.execute(f'CREATE DATABASE "{name}"')
    try:
        yield replace(load, settings=settings), folder
    finally:
        remove(load.stack, name)


def start(command: Sequence[object], load: Workload, folder: Path) -> subprocess.Popen[bytes]:
    settings = load.settings
    environment = os.environ | {
        "PYTHONPATH": str(ROOT),
        "BENCH_KIND": load.kind,
        "BENCH_BROKERS": settings.kafka.brokers,
        "BENCH_TOPIC": settings.native_topic(load.kind),
        "BENCH_GROUP": settings.kafka.group,
        "BENCH_INFLUX_URL": settings.influxdb.url,
        # Idle threads of a pool spin, which would count against whoever uses BLAS.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with (folder / "log").open("ab") as log:
        words = list(map(str, command))
        return subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)


def measure(command: Sequence[object], load: Workload, processes: int = 1) -> Cost:
    """All CPU time of the command's processes, from their start until the results are stored."""
    with fresh_run(load) as (run, folder), Influx(run.settings.influxdb) as influx:
        began = time.monotonic()
        running = [start(command, run, folder) for _ in range(processes)]
        try:
            while len(run.verdicts(influx, last_only=True)) < run.fleet.vehicles:
                ended = any(_has_ended(process) for process in running)
                if ended and len(run.verdicts(influx, last_only=True)) == run.fleet.vehicles:
                    break
                if ended or time.monotonic() - began > PATIENCE_S:
                    if (folder / "done").exists():  # a system that stores nothing
                        break
                    raise RuntimeError(f"{command} did not finish:\n{(folder / 'log').read_text()}")
                time.sleep(0.25)
        finally:
            usages = [_end(process) for process in running]
        return Cost(
            sum(cpu_s for cpu_s, _ in usages),
            time.monotonic() - began,
            max(peak_mb for _, peak_mb in usages),
            run.verdicts(influx),
        )


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def peak_mb(pid: int) -> float:
    """Unlike rusage's figure, this leaves out the parent's memory at the time of the fork."""
    found = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2]
    return int(found.split()[0]) / 1024 if found else 0.0


def _end(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    memory_mb = peak_mb(process.pid)
    os.kill(process.pid, 9)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, memory_mb
