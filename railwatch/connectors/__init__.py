"""Kafka, InfluxDB and files."""
