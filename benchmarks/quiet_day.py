"""Counts the episodes of a simulated day, through the whole pipeline from Kafka's bytes.

A healthy fleet must raise none. Then each fault planted in a smaller fleet must raise exactly one,
in time. Exits with 1 where either fails.

    python benchmarks/quiet_day.py
"""

import argparse
import itertools
import sys
import time
from collections import Counter

from railwatch.connectors.models import load_models
from railwatch.processors.models import Models
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.episodes import Episode
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Kind
from railwatch.simulation.fleet import Fleet
from railwatch.simulation.scoring import score_episodes

DAY_S = 86_400
DEADLINES_S = {"waveform": 10, "health": 120}  # for a lasting fault


def run(fleet: Fleet, kind: Kind, models: Models) -> tuple[Counter[str], list[Episode]]:
    """Counts of the verdicts, and the episodes' transitions."""
    pipeline, records = Pipeline(kind, models), fleet.records(kind)
    verdicts: Counter[str] = Counter()
    episodes = []
    while True:
        batch = list(itertools.islice(records, 500 if kind == "waveforms" else 10_000))
        results = pipeline.feed(batch) if batch else pipeline.finish()
        verdicts.update(one.verdict.label for one in results.diagnoses)
        verdicts.update(one.level + " (late)" * one.late for one in results.assessments)
        verdicts.update(records=len(batch), gaps=len(results.gaps), rejected=len(results.rejected))
        episodes += results.episodes
        if not batch:
            return verdicts, episodes


def check(title: str, fleet: Fleet, models: Models) -> bool:
    started_s = time.process_time()
    (kind,) = fleet.kinds
    verdicts, episodes = run(fleet, kind, models)
    score = score_episodes(fleet.truth, episodes)
    print(f"{title}: {fleet.vehicles} vehicles, {fleet.duration_s / 3600:g} h of {kind}")
    print("  " + ", ".join(f"{count:,} {name}" for name, count in verdicts.most_common()))
    print(
        f"  {len(score.delays_s)} faults found, {len(score.missed)} missed, "
        f"{len(score.false)} false episodes, in {time.process_time() - started_s:.0f} CPU-s"
    )
    lasting = {one: delay_s for one, delay_s in score.delays_s.items() if one.pattern == "lasting"}
    if lasting:
        print(f"  a lasting fault opened after {max(lasting.values()):.1f} s of data at most")
    slow = [one for one, delay_s in lasting.items() if delay_s > DEADLINES_S[one.kind]]
    for failure in (*score.missed, *slow):
        print(f"  {'SLOW' if failure in slow else 'MISSED'} {failure}")
    for one in score.false:
        print(f"  FALSE {one.vehicle} at {one.time_ns}: {one.evidence}")
    return not (score.missed or slow or score.false)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--vehicles", type=int, default=300)
    parser.add_argument("--waveform-vehicles", type=int, default=27)
    parser.add_argument("--reading-period", type=float, default=1.0, help="seconds")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    models = load_models(Settings())
    runs: list[tuple[str, Kind, int, int, float]] = [
        ("Healthy", "readings", args.vehicles, DAY_S, 0),
        ("Healthy", "waveforms", args.waveform_vehicles, DAY_S, 0),
        # A night passes, which a fault must outlast as one episode.
        ("Faulty", "readings", 24, DAY_S + 7200, 1),
        ("Faulty", "waveforms", 39, 1200, 1),
    ]
    passed = [
        check(
            title,
            Fleet(
                vehicles=vehicles,
                duration_s=duration_s,
                seed=args.seed,
                faulty_share=faulty_share,
                kinds=[kind],
                reading_period_s=args.reading_period,
            ),
            models,
        )
        for title, kind, vehicles, duration_s, faulty_share in runs
        if vehicles
    ]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
