"""Runs every compiled loop of the health assessment once."""

import numpy as np

from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.patterns import distances
from railwatch.processors.health.windows import ReadingWindows
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.profile import Component, HealthyState, Index, Pattern, Profile
from railwatch.schemas.stream import ReadingBatch


def compile_health() -> None:
    """Load or compile the machine code now, so that no stream stalls on its first window."""
    pattern = Pattern(readings=("x",), states=(HealthyState(share=1, centre=(0,), spread=(1,)),))
    index = Index(code="pattern", ideal_high=0, fail_high=1, pattern=pattern)
    profile = Profile(format=1, name="any", components=(Component(name="any", indexes=(index,)),))
    windows = ReadingWindows(Assessors(HealthSettings(), {None: profile}))
    zero, values = np.zeros(1, np.int64), np.zeros((1, 1))
    windows.feed(ReadingBatch(zero, ["any"], [""], zero, ("x",), values))
    windows.snapshot()
    windows.finish()
    distances(values, pattern)
