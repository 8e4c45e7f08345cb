"""Seeded signals and fleets, with their ground truth."""
