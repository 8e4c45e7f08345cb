"""Settings that map an operator's own topics to our messages."""

from railwatch.schemas.base import Section
from railwatch.schemas.stream import Kind


class Source(Section):
    """A topic in another shape, or one that is not keyed by vehicle."""

    kind: Kind
