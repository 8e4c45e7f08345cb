"""Bytewax fetching and checkpointing for railwatch's own pipeline: only the engine differs."""

from itertools import groupby
from operator import attrgetter

from bytewax import operators as op

from benchmarks.peers import bytewax_flow, jobs
from railwatch.connectors.models import load_models
from railwatch.connectors.points import final_lines
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import LocalRecord

models = load_models(Settings())


class Fold(op.StatefulBatchLogic):
    def __init__(self, snapshot):
        self._pipeline = Pipeline(jobs.KIND, models, snapshot, partitions=2)

    def on_batch(self, batches):
        return [final_lines(self._pipeline.feed(batch), "live") for batch in batches], self.RETAIN

    def snapshot(self):
        return self._pipeline.snapshot()


def by_partition(messages):
    return [
        (str(number), [LocalRecord(m.offset, m.timestamp[1], m.key, m.value) for m in group])
        for number, group in groupby(messages, attrgetter("partition"))
    ]


def to_lines(messages):
    batches = op.flat_map_batch("batch", messages, by_partition)
    return op.key_rm("lines", op.stateful_batch("fold", batches, Fold))


bytewax_flow.run(to_lines)
