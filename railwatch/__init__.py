"""Condition monitoring for a rail fleet."""
