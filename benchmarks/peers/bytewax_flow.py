"""What the Bytewax programs share: the source, the sink, and a run with recovery on."""

from datetime import timedelta
from pathlib import Path

from bytewax import operators as op
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from benchmarks.peers import jobs
from railwatch.connectors.tuning import tune_process

BATCH_RECORDS = {"waveforms": 4000, "readings": 2000}[jobs.KIND]  # the quickest of three tried


class _Writer(StatelessSinkPartition):
    def write_batch(self, items):
        jobs.write([line for lines in items for line in lines])


class _Influx(DynamicSink):
    def build(self, *_):
        return _Writer()


def run(to_lines):
    """`to_lines` turns the stream of Kafka's messages into a stream of lists of lines."""
    flow = Dataflow("job")
    config = {key: str(value) for key, value in jobs.LIBRDKAFKA.items()}
    source = KafkaSource([jobs.BROKERS], [jobs.TOPIC], add_config=config, batch_size=BATCH_RECORDS)
    op.output("store", to_lines(op.input("fetch", flow, source)), _Influx())
    state = Path("state")
    state.mkdir()
    init_db_dir(state, 1)
    tune_process()
    interval = timedelta(seconds=jobs.CHECKPOINT_S)
    cli_main(flow, epoch_interval=interval, recovery_config=RecoveryConfig(state, timedelta(0)))
