"""Settings of health assessment."""

from railwatch.schemas.base import Section


class HealthSettings(Section):
    """Windows, and which profile serves which vehicles."""
