"""Runs a backfill's partitions, in this process or in several."""

import multiprocessing
import signal
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from railwatch.connectors.models import load_models
from railwatch.connectors.tuning import tune_process
from railwatch.processors.models import Models
from railwatch.replay.backfill_partition import Replayer
from railwatch.replay.backfill_plan import Replay
from railwatch.schemas.backfill import BackfillTally
from railwatch.schemas.errors import RailwatchError

_child: dict[str, Any] = {}


def run_backfill(
    replayer: Replayer,
    models: Models,
    replays: Sequence[Replay],
    jobs: int,
    on_progress: Callable[[float, float], None],
) -> BackfillTally:
    origin = sum(replay.start for replay in replays)
    total = sum(replay.end for replay in replays) - origin
    # The Kafka client's threads don't survive a fork.
    context = multiprocessing.get_context("spawn")
    positions = context.RawArray("q", [replay.start for replay in replays])

    def reached(index: int, position: int) -> None:
        positions[index] = position
        on_progress(sum(positions) - origin, total)

    if jobs == 1:
        tune_process()
        tallies = [
            replayer.run(models, replay, partial(reached, index))
            for index, replay in enumerate(replays)
        ]
    else:
        with context.Pool(jobs, _start_child, (replayer, positions)) as pool:
            children = multiprocessing.active_children()
            outcome = pool.starmap_async(_run_in_child, enumerate(replays), chunksize=1)
            while not outcome.ready():
                outcome.wait(0.2)
                on_progress(sum(positions) - origin, total)
                # A pool would wait for ever for the work of a process that was killed.
                if not all(child.is_alive() for child in children):
                    raise RailwatchError("a backfill process died; run the command again to resume")
            tallies = outcome.get()
    replayer.progress.end()
    return sum(tallies, BackfillTally())


def _start_child(replayer: Replayer, positions: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    _child.update(replayer=replayer, positions=positions, models=load_models(replayer.settings))
    tune_process()


def _run_in_child(index: int, replay: Replay) -> BackfillTally:
    reached = partial(_child["positions"].__setitem__, index)
    return _child["replayer"].run(_child["models"], replay, reached)
