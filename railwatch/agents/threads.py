"""The worker is crash-only: its state is safe in Kafka, so a fatal error just ends the process."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from railwatch.schemas.errors import RailwatchError

log = logging.getLogger(__name__)


@contextmanager
def fatal_on_error() -> Iterator[None]:
    """Faust would restart the agent and go on, past the records that it had in hand."""
    try:
        yield
    except RailwatchError as error:
        log.error("%s", error)
        os._exit(1)
    except Exception:
        log.exception("stopping on an unexpected error")
        os._exit(1)


def start_thread(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=fatal_on_error()(work), args=args, daemon=True)
    thread.start()
    return thread
