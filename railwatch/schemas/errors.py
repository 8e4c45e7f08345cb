"""The error that users see."""


class RailwatchError(Exception):
    """A fault that the user can put right. Its message is one line and names the cause."""
