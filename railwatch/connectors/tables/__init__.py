"""Delimited text, as instruments, people and spreadsheets save it."""
