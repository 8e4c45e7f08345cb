"""The Faust app: a thin agent for each kind of record, and the worker's life cycle."""

import asyncio
import logging
from typing import Any

import mode
from faust.types import TP, StreamT

from railwatch.agents.faust_driver import FAUST_LOGGER, BatchApp
from railwatch.agents.forwarding import Forwarding
from railwatch.agents.heartbeat import beat
from railwatch.agents.metrics import Metrics
from railwatch.agents.probes import serve_probes
from railwatch.agents.sink import Sink
from railwatch.agents.startup import consumer_options, prepare_servers
from railwatch.agents.threads import fatal_on_error, start_thread
from railwatch.agents.worker import Worker
from railwatch.connectors.influx import Influx
from railwatch.connectors.models import load_models
from railwatch.connectors.snapshots import SnapshotStore
from railwatch.connectors.tuning import tune_process
from railwatch.schemas.settings import Settings

AGENT_NAMES = {"waveforms": "diagnosis", "readings": "assessment"}
TICK_S = 0.5


class RailwatchApp(BatchApp):
    logger = FAUST_LOGGER

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            settings.kafka.group,
            lambda: consumer_options(settings),
            broker=[f"kafka://{broker}" for broker in settings.kafka.brokers.split(",")],
            agent_supervisor=mode.CrashingSupervisor,
            stream_buffer_maxsize=4,  # of batches
            stream_recovery_delay=0,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            worker_redirect_stdouts=False,
        )
        self._settings = settings
        self._forwardings: list[Forwarding] = []
        for kind, topic in settings.pipeline_topics().items():
            self.agent(self.batch_topic(topic), name=AGENT_NAMES[kind])(self._consume)
        self.on_partitions_assigned.connect(self._assigned)  # type: ignore[arg-type]
        self.on_partitions_revoked.connect(self._revoked)  # type: ignore[arg-type]
        self.on_before_shutdown.connect(self._stopping)  # type: ignore[arg-type]

    async def on_first_start(self) -> None:
        """Also replaces Faust's, which would make a folder for tables that we don't have."""
        logging.getLogger("railwatch").setLevel(logging.INFO)
        settings, metrics = self._settings, Metrics()
        with fatal_on_error():
            models = load_models(settings)
            influx, store = Influx(settings.influxdb), SnapshotStore(settings.kafka)
            prepare_servers(settings, influx, store)
            sink = Sink(settings, influx, metrics)
            worker = self._worker = Worker(self, settings, models, store, sink, metrics)
            self._forwardings = [
                Forwarding(settings, kind, metrics)
                for kind in settings.pipeline_topics()
                if settings.is_forwarded(kind)
            ]
            troubles = {"/live": worker.liveness, "/ready": worker.readiness}
            serve_probes(settings.worker, metrics.registry, troubles)
        start_thread(sink.run)
        start_thread(beat, settings.kafka, worker, self._forwardings, sink, metrics)
        tune_process()
        self.add_future(self._tick())

    async def _consume(self, batches: StreamT[Any]) -> None:
        with fatal_on_error():
            async for batch in batches:
                await self._worker.process(batch)

    async def _tick(self) -> None:
        with fatal_on_error():
            while not self.should_stop:
                self._worker.tick()
                if self._worker.assigned:
                    for forwarding in self._forwardings:
                        forwarding.follow(self._worker.partitions)
                await asyncio.sleep(TICK_S)

    async def _assigned(self, app: Any, addresses: set[TP], **_: Any) -> None:
        # In the background, since the rebalance must not wait for snapshots to load.
        self.add_future(self._recover(addresses))

    async def _recover(self, addresses: set[TP]) -> None:
        with fatal_on_error():
            await self._worker.assign(addresses)

    async def _revoked(self, app: Any, addresses: set[TP], **_: Any) -> None:
        with fatal_on_error():
            await self._worker.hand_over()

    async def _stopping(self, app: Any, **_: Any) -> None:
        await self._revoked(app, set())
        for forwarding in self._forwardings:
            await asyncio.to_thread(forwarding.stop)
