"""The job on Bytewax: its own event-time windows, scored a batch at a time."""

from datetime import UTC, datetime, timedelta

from bytewax import operators as op
from bytewax.operators.windowing import EventClock, TumblingWindower, collect_window

from benchmarks.peers import bytewax_flow, jobs

EPOCH = datetime.fromtimestamp(0, UTC)

job = jobs.load_job()


def decode(messages):
    return [(message.key.decode(), job.decode(message.value)) for message in messages]


def score(closed):
    window_ns = job.window_ms * 10**6
    return [job.score([(key, number * window_ns, values) for key, (number, values) in closed])]


def to_lines(messages):
    clock = EventClock(
        lambda value: datetime.fromtimestamp(value[0] / 1e9, UTC),
        timedelta(milliseconds=job.grace_ms),
        # Otherwise the wall clock moves the watermark, and a backlog's records count as late.
        now_getter=lambda: EPOCH,
        to_system_utc=lambda _: None,
    )
    windower = TumblingWindower(timedelta(milliseconds=job.window_ms), EPOCH)
    values = op.flat_map_batch("decode", messages, decode)
    closed = collect_window("window", values, clock, windower, ordered=False).down
    return op.flat_map_batch("score", closed, score)


bytewax_flow.run(to_lines)
