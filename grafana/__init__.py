"""Generates the dashboards and provisioning files in this folder: `python -m grafana`."""
