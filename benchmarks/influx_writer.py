"""The CPU time of the writer itself, on a real InfluxDB: `python -m benchmarks.influx_writer`."""

import tempfile
import time
from pathlib import Path

from deploy.influx_server import InfluxServer
from deploy.server import free_ports
from railwatch.connectors.influx import Influx

FIELDS = ",".join(f"field_{number}={number}.125" for number in range(12))


def cpu_us_per_write(influx: Influx, line_count: int, repeats: int) -> float:
    lines = [f"m,vehicle=T{i % 300:03} {FIELDS} {10**18 + i}" for i in range(line_count)]
    influx.write(lines)
    start_s = time.process_time()
    for _ in range(repeats):
        influx.write(lines)
    return (time.process_time() - start_s) / repeats * 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        server = InfluxServer(Path(directory), free_ports(2), None)
        server.start()
        try:
            with Influx(server.settings()) as influx:
                influx.ensure_database()
                print(f"{cpu_us_per_write(influx, 1, 300):.0f} µs a request")
                print(f"{cpu_us_per_write(influx, 50_000, 4) / 50_000:.2f} µs a line of 12 fields")
        finally:
            server.kill()


if __name__ == "__main__":
    main()
