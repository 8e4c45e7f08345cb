"""Runs real Kafka and InfluxDB on this machine, without containers. Start at stack.py."""
