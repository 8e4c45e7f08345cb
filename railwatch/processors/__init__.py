"""The pure pipeline: no I/O, no clock, no asyncio."""
