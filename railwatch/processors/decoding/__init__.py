"""Decodes our own messages.

Each record gives exactly one chunk, one row or one `Rejected`, whatever its bytes. Its fate depends
on that record alone, never on the batch around it.
"""
