"""railwatch beside its peers, on the same Kafka topics and InfluxDB. Writes build/bench.json."""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import band_energies
from benchmarks.harness import RAILWATCH, READINGS, WAVEFORMS, WORKER, measure, workload
from deploy.stack import Stack

# Rounding differs between the implementations, so a window on a limit may fall either way.
LEAST_AGREEMENT = 0.995
# Systems far behind the faster peer get a shorter log of the same fleet, or would take hours.
SHORTER_S = {
    ("waveforms", "idiomatic_faust"): 40,
    ("readings", "idiomatic_faust"): 360,
    ("readings", "quixstreams"): 3600,
}


def systems(kind, peers_python):
    def peer(module, python=peers_python):
        return python, "-m", f"benchmarks.peers.{module}"

    commands = {
        (kind, "railwatch"): WORKER,
        (kind, "quixstreams"): peer("on_quixstreams"),
        (kind, "bytewax"): peer("on_bytewax"),
        (kind, "bytewax_with_railwatch_processors"): peer("on_bytewax_with_railwatch"),
        (kind, "fetch_and_decode"): peer("fetch_and_decode", sys.executable),
        (kind, "idiomatic_faust"): (*peer("on_idiomatic_faust", sys.executable), "worker"),
    }
    if kind == "waveforms":
        whole_log = "--from", "2000-01-01", "--state-dir", "state"
        commands["backfill", "railwatch"] = (*RAILWATCH, "backfill", *whole_log)
    return commands


def compare(load, commands, runs):
    """The systems take turns, so that a drift in the machine's speed falls on all alike."""
    costs = {key: [] for key in commands}
    for _ in range(runs):
        for key, command in commands.items():
            costs[key].append(measure(command, load))
            print(*key, f"{costs[key][-1].cpu_s:.1f} CPU-s", file=sys.stderr, flush=True)
    ours = (costs.get((load.kind, "railwatch")) or [measure(WORKER, load)])[0].verdicts
    for (job, system), found in costs.items():
        # A process that has ended by itself no longer shows its memory.
        extras = {"size": load.size, "peak_mb": round(max(cost.peak_mb for cost in found)) or None}
        if system != "fetch_and_decode":
            same = min(len(cost.verdicts.items() & ours.items()) for cost in found)
            extras["same_verdicts"] = same / len(ours)
        yield row(job, system, [load.size / cost.cpu_s for cost in found], **extras)


def row(job, system, rates, **extras):
    spread = {"lowest": round(min(rates)), "highest": round(max(rates)), "runs": len(rates)}
    median = round(statistics.median(rates))
    return {"job": job, "system": system, "per_cpu_s": median} | spread | extras


def stream_rows(stack, fleet, peers_python, runs):
    [kind] = fleet.kinds
    commands = systems(kind, peers_python)
    for key in [key for key in commands if key in SHORTER_S]:
        with workload(stack, replace(fleet, duration_s=SHORTER_S[key])) as load:
            yield from compare(load, {key: commands.pop(key)}, runs)
    with workload(stack, fleet) as load:
        yield from compare(load, commands, runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--output", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()

    trials = [band_energies.rates() for _ in range(options.runs)]
    rows = [row("band_energies", name, [trial[name] for trial in trials]) for name in trials[0]]
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        for fleet in (WAVEFORMS, READINGS):
            rows += stream_rows(stack, fleet, options.peers_python.absolute(), options.runs)
    live = next(one for one in rows if (one["job"], one["system"]) == ("waveforms", "railwatch"))
    rows.append(live | {"job": "backfill", "system": "live_worker"})
    rows.sort(key=lambda one: one["job"])
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(rows, indent=1) + "\n")

    ours = {one["job"]: one["per_cpu_s"] for one in rows if one["system"] == "railwatch"}
    for one in rows:
        print(
            f"{one['job']:14}{one['system']:34}{one['per_cpu_s']:9,} a CPU-second "
            f"({one['lowest']:,} to {one['highest']:,}); "
            f"railwatch is {ours[one['job']] / one['per_cpu_s']:.2f} times as fast"
        )
    if differing := [one for one in rows if one.get("same_verdicts", 1) < LEAST_AGREEMENT]:
        sys.exit(f"the comparison is void, as these give other verdicts: {differing}")


if __name__ == "__main__":
    main()
