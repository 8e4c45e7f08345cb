"""A forwarder that signals itself inside its third transaction: SETTINGS STEP SIGNAL."""

import itertools
import signal
import sys
import threading
from pathlib import Path

from kafka import KafkaProducer

from railwatch.connectors import forwarder, forwarder_reader
from railwatch.connectors.settings_file import load_settings


def main(config, step, signal_name):
    original, calls = getattr(KafkaProducer, step), itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == 3:
            # At this thread, or it could send the commit before the signal takes effect.
            signal.raise_signal(signal.Signals[signal_name])
        return original(*arguments)

    setattr(KafkaProducer, step, interrupted)
    forwarder_reader.ROUND_RECORDS = 100
    forwarder.Forwarder(load_settings(Path(config)), "readings").run(threading.Event())


if __name__ == "__main__":
    main(*sys.argv[1:])
