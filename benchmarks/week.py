"""Memory of both pipelines over simulated days, with vehicles coming and going.

python -m benchmarks.week [DAYS]
"""

import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

from railwatch.connectors.models import load_models
from railwatch.connectors.points import final_lines
from railwatch.connectors.snapshots import encode_snapshot
from railwatch.connectors.tuning import tune_process
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import KINDS, NS_PER_S, LocalRecord
from railwatch.simulation.fleet import DEFAULT_START_NS, Fleet

DAY_S = 86_400
SHAPES = {
    "readings": Fleet(kinds=["readings"], duration_s=DAY_S / 2, reading_period_s=20),
    # A day's waveforms would take hours, so each shift sends 20 s and ends in mid-window.
    "waveforms": Fleet(kinds=["waveforms"], duration_s=20.5, chunk_s=0.25),
}


def shifts(kind, day):
    """Two of three depots of 100 work each day, and 50 vehicles are seen once and never again."""
    groups = {f"D{day % 3}-": 100, f"D{(day + 1) % 3}-": 100, f"visitor{day}-": 50}
    for number, (prefix, vehicles) in enumerate(groups.items()):
        start_ns = DEFAULT_START_NS + (day * DAY_S + number * 3600) * NS_PER_S
        options = {"vehicles": vehicles, "prefix": prefix, "start_ns": start_ns, "seed": day}
        yield from replace(SHAPES[kind], faulty_share=0.05, **options).messages()


def main(days=7):
    models = load_models(Settings())
    pipelines = {kind: Pipeline(kind, models) for kind in KINDS}
    tune_process()
    for day in range(int(days)):
        for kind, pipeline in pipelines.items():
            messages = shifts(kind, day)
            while batch := list(islice(messages, 500)):
                numbered = enumerate(batch, pipeline.offset)
                records = [LocalRecord(at, m.timestamp, m.key, m.value) for at, m in numbered]
                final_lines(pipeline.feed(records), "live")
        resident_kb = Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]
        sizes = [len(encode_snapshot(one.snapshot())) / 1000 for one in pipelines.values()]
        print(
            f"day {day + 1}: {int(resident_kb) / 1024:.0f} MB; snapshots of {sizes[0]:.0f} kB "
            f"(waveforms) and {sizes[1]:.0f} kB (readings)",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
