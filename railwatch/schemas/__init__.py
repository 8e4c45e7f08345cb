"""Typed data: messages, results and settings."""
