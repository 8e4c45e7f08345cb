"""How closely the peers' health assessment agrees with ours on a simulated fleet, and its cost.

Usage, from the repository's root: python -m benchmarks.health_peer [VEHICLES [SECONDS]]
"""

import re
import sys
import time
from collections import defaultdict

import numpy as np

from benchmarks.peers import health
from railwatch.connectors.points import final_lines
from railwatch.connectors.profiles import load_assessors
from railwatch.processors.health.windows import ReadingWindows
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.results import Results
from railwatch.simulation.fleet import Fleet

BATCH = 256  # windows


def agreement(fleet):
    """Windows; the shares with the same level and the same points; the peer's CPU seconds."""
    assessors = load_assessors(HealthSettings())
    fold, assessments, rows = ReadingWindows(assessors), [], defaultdict(list)
    for batch in fleet.reading_batches():
        assessments += fold.feed(batch).assessments
        starts_ns = (batch.times_ns - batch.times_ns % assessors.window_ns).tolist()
        for vehicle, start_ns, values in zip(batch.vehicles, starts_ns, batch.values, strict=True):
            rows[vehicle, start_ns].append(values)
    assessments += fold.finish().assessments
    windows = [(a.vehicle, a.time_ns, np.array(rows[a.vehicle, a.time_ns])) for a in assessments]

    memory, theirs, started = {}, [], time.process_time()
    for first in range(0, len(windows), BATCH):
        theirs += health.assess(windows[first : first + BATCH], memory)
    cpu_s = time.process_time() - started
    ours = [final_lines(Results(assessments=[each]), "live") for each in assessments]
    levels = [f' level="{a.level}"' in b[0] for a, b in zip(assessments, theirs, strict=True)]
    return len(windows), np.mean(levels), np.mean(list(map(same_points, ours, theirs))), cpu_s


def same_points(ours, theirs):
    """Apart from the model's id, and scores' digits beyond the peer's rounded weights."""
    parts = [
        re.split(r"(?:score|deficit)=([^ ,]+)", re.sub(r'model_id="\w+"', "", "\n".join(lines)))
        for lines in (ours, theirs)
    ]
    scores = [np.array(each[1::2], float) for each in parts]
    return parts[0][::2] == parts[1][::2] and np.allclose(*scores, rtol=0, atol=0.01)


if __name__ == "__main__":
    size = dict(zip(("vehicles", "duration_s"), map(int, sys.argv[1:]), strict=False))
    size = {"vehicles": 300, "duration_s": 1800} | size
    count, levels, points, cpu_s = agreement(
        Fleet(kinds=["readings"], faulty_share=0.05, tunnels=False, **size)
    )
    print(
        f"{count:,} windows: the same level in {levels:.2%}, the same points in {points:.2%}; "
        f"the peer takes {cpu_s / count * 1e6:.0f} µs a window"
    )
