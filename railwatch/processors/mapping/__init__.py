"""Translates the records of an operator's topics to our own messages."""
