"""The job on Quix Streams: tumbling windows in RocksDB with a changelog, and a batching sink."""

import msgspec
from quixstreams import Application
from quixstreams.models.serializers import Deserializer
from quixstreams.sinks import BatchingSink
from quixstreams.state.rocksdb import RocksDBOptions

from benchmarks.peers import jobs
from railwatch.connectors.tuning import tune_process

job = jobs.load_job()


class Decoder(Deserializer):
    def __call__(self, value, ctx):
        return job.decode(value)


class ScoringSink(BatchingSink):
    """Gets all the windows that closed since the last checkpoint."""

    def write(self, batch):
        windows = [(item.key, item.value["start"] * 10**6, item.value["value"]) for item in batch]
        jobs.write(job.score(windows))


app = Application(
    jobs.BROKERS,
    consumer_group=jobs.GROUP,
    auto_offset_reset="earliest",
    commit_interval=jobs.CHECKPOINT_S,
    consumer_extra_config=jobs.LIBRDKAFKA,
    rocksdb_options=RocksDBOptions(dumps=msgspec.msgpack.encode, loads=msgspec.msgpack.decode),
    loglevel="WARNING",
)
topic = app.topic(
    jobs.TOPIC,
    key_deserializer="str",
    value_deserializer=Decoder(),
    timestamp_extractor=lambda value, *_: value[0] // 10**6,
)
windows = app.dataframe(topic).tumbling_window(job.window_ms, job.grace_ms)
if jobs.KIND == "readings":
    # Quicker than `collect`, which stores every value under a key of its own.
    windows = windows.reduce(lambda held, new: [(0, held[0][1] + new[1])], lambda new: [new])
else:
    windows = windows.collect()
windows.final().sink(ScoringSink())
tune_process()
app.run()
