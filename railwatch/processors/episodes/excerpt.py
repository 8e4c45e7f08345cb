"""Cuts a few kilobytes out of a window, around the place where its fault shows best."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.diagnosis import Diagnosis
from railwatch.schemas.episodes import Excerpt
from railwatch.schemas.stream import NS_PER_S

MAX_VALUES = 1024
MAX_CHANNELS = 8

_SPAN_S = 0.08
# These show in the envelope, which takes more cycles to see.
_WIDE_SPANS_S = {"voltage_fluctuation": 0.3, "interruption": 0.2, "sag": 0.2, "swell": 0.2}
_DIGITS = 4


def cut_excerpt(
    fault: str,
    diagnosis: Diagnosis,
    samples: NDArray[np.floating],
    sample_rate_hz: float,
    channels: Sequence[str],
) -> Excerpt:
    """`samples` has shape (channels, n).

    Where the span has too many, each bucket keeps its lowest and highest sample, in their order.
    Plain decimation would drop a spike, and a low-pass filter would flatten it.
    """
    names, total = channels[:MAX_CHANNELS], samples.shape[1]
    points = MAX_VALUES // len(names) // 2 * 2
    wanted = round(_WIDE_SPANS_S.get(fault, _SPAN_S) * sample_rate_hz)
    length = min(max(wanted, points), total)
    bucket = math.ceil(2 * length / points)
    first = int(
        np.clip(diagnosis.verdict.focus_s * sample_rate_hz - length // 2, 0, total - length)
    )
    cut = np.nan_to_num(samples[: len(names), first : first + length].astype(np.float64))
    if bucket > 2:
        buckets = np.pad(cut, [(0, 0), (0, -length % bucket)], "edge").reshape(
            len(names), -1, bucket
        )
        extremes = np.sort(np.stack([buckets.argmin(axis=2), buckets.argmax(axis=2)], axis=2))
        cut = np.take_along_axis(buckets, extremes, axis=2).reshape(len(names), -1)
    return Excerpt(
        time_ns=diagnosis.time_ns + round(first * NS_PER_S / sample_rate_hz),
        sample_rate_hz=sample_rate_hz * 2 / max(bucket, 2),
        channels={
            name: [float(f"{value:.{_DIGITS}g}") for value in row]
            for name, row in zip(names, cut.tolist(), strict=True)
        },
    )
