"""`python -m deploy up|down`: a local stack that keeps running in the background."""

import argparse
import sys
from pathlib import Path

from deploy.provision import provision
from deploy.server import StartFailed, Unavailable
from deploy.stack import LAYOUT_FILE, Stack, write_settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m deploy", description=__doc__)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("--directory", type=Path, default=Path("build/stack"), help="for the data")
    new = parser.add_argument_group("for a new directory")
    new.add_argument("--kafka-port", type=int, default=9092, help="0 for any free port")
    new.add_argument("--influx-port", type=int, default=8086, help="0 for any free port")
    new.add_argument("--secure", action="store_true", help="TLS, passwords and an authorizer")
    args = parser.parse_args()

    is_new = not (args.directory / LAYOUT_FILE).exists()
    if args.action == "down":
        if not is_new:
            Stack(args.directory).stop()
        print(f"No server is running from {args.directory}. Its data stays there.")
        return
    try:
        stack = Stack(args.directory, args.secure, args.kafka_port, args.influx_port)
        stack.start(detach=True)
    except (StartFailed, Unavailable) as error:
        if is_new:  # so that another try can choose other ports
            (args.directory / LAYOUT_FILE).unlink()
        sys.exit(f"error: {error}")
    settings = stack.settings()
    provision(stack, settings, partitions=6)
    path = write_settings(settings, args.directory / "railwatch.toml")
    print(f"Kafka is on {settings.kafka.brokers} and InfluxDB on {settings.influxdb.url}.")
    print(f"Settings for them: {path}")


if __name__ == "__main__":
    main()
