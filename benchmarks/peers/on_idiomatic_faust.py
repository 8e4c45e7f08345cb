"""The job as Faust's guide would have it: an event for each record, and a call for each window.

Open windows are kept in memory only, and Faust acks what is not yet stored, so it can lose data.
"""

import faust

from benchmarks.peers import jobs
from railwatch.connectors.tuning import tune_process

job = jobs.load_job()
app = faust.App(
    jobs.GROUP,
    broker=f"kafka://{jobs.BROKERS}",
    topic_allow_declare=False,
    topic_disable_leader=True,
    web_enabled=False,
)
lines = []


@app.agent(app.topic(jobs.TOPIC, key_type=str, value_serializer="raw"))
async def score(stream):
    window_ns, open_windows = job.window_ms * 10**6, {}
    async for vehicle, payload in stream.items():
        value = job.decode(payload)
        start_ns = value[0] - value[0] % window_ns
        window = open_windows.get(vehicle)
        if not window or window[1] < start_ns:
            lines.extend(job.score([window]) if window else ())
            window = open_windows[vehicle] = vehicle, start_ns, []
        window[2].append(value)


@app.timer(1)
async def store():
    jobs.write(lines)
    lines.clear()


if __name__ == "__main__":
    tune_process()
    app.main()
