"""Runs the app without Faust's own command line, banner and spinner."""

import asyncio
import faulthandler
import logging
import os
import signal

from railwatch.agents.faust_app import RailwatchApp
from railwatch.agents.threads import fatal_on_error
from railwatch.schemas.settings import Settings

STOP_S = 20

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    """Works until SIGTERM or SIGINT."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.ERROR)
    # These log each retry during an outage; the worker reports it once, in its own words.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    faulthandler.enable()  # a crash in compiled code would otherwise leave no word
    with fatal_on_error():
        asyncio.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    app = RailwatchApp(settings)
    app.finalize()
    await app.start()
    waits = [asyncio.create_task(stop.wait()), asyncio.create_task(app.wait_until_stopped())]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    if app.crash_reason:
        raise app.crash_reason
    # Leaving the group can hang while Kafka is down, and the checkpoint comes before it.
    await asyncio.wait([asyncio.create_task(app.stop())], timeout=STOP_S)
    log.info("stopped")
    os._exit(0)
