"""Notices values in the wrong unit. They decode well, and would then page for every train."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from math import isnan
from statistics import median

import numpy as np

from railwatch.connectors.diagnosers import load_diagnoser
from railwatch.processors.health.assessors import Assessors
from railwatch.schemas.diagnosis_settings import DiagnosisSettings
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import Chunk, ReadingBatch

LEAST_CYCLES = 2  # the rms of a shorter chunk depends on where it was cut


def doubts_about_readings(batches: Iterable[ReadingBatch], assessors: Assessors) -> Iterator[str]:
    """One sentence for each index of which most values lie past a failure limit."""
    counted: dict[str, int] = defaultdict(int)
    failing: dict[str, list[float]] = defaultdict(list)
    for batch in batches:
        for vehicle, row in zip(batch.vehicles, batch.values.tolist(), strict=True):
            values = dict(zip(batch.codes, row, strict=True))
            for index in assessors.profile(vehicle).indexes:
                if isnan(value := values[index.code]):
                    continue
                if index.when:
                    (least, most), other = index.when.bounds, values[index.when.reading]
                    if not least <= other <= most:  # or not in this record
                        continue
                counted[index.code] += 1
                if not index.limits[0] < value < index.limits[-1]:
                    failing[index.code].append(value)
    for code, past in failing.items():
        if 2 * len(past) > counted[code]:
            yield (
                f"{len(past)} of {counted[code]} values of {code} lie past a failure limit, "
                f"around {median(past):g}: check its unit and scale, and the profile's limits"
            )


def doubts_about_waveforms(chunks: Iterable[Chunk], settings: DiagnosisSettings) -> Iterator[str]:
    """A sentence if a unit's model refuses its chunks, or most are far from nominal."""
    units = [(rule, settings.resolved(rule)) for rule in settings.rules]
    default, diagnoser = settings.resolved(), cache(load_diagnoser)
    live: list[tuple[float, bool]] = []  # rms per unit, and whether that is within the limits
    dead: list[tuple[float, bool]] = []
    for chunk in chunks:
        unit = next((u for rule, u in units if rule.matches(chunk.vehicle, chunk.unit)), default)
        try:
            phases = diagnoser(unit).select(chunk.channels, chunk.sample_rate_hz)
        except RailwatchError as error:
            yield f"{chunk.vehicle} {chunk.unit}: {error}"
            return
        if unit.model is not None or chunk.commanded_on is False:
            continue
        if chunk.length / chunk.sample_rate_hz * unit.nominal_frequency_hz >= LEAST_CYCLES:
            rms_pu = median(channel_rms(chunk, row) for row in phases) / unit.nominal_voltage_v
            is_nominal = unit.limits.sag_pu <= rms_pu <= unit.limits.swell_pu
            (dead if rms_pu < unit.limits.interruption_pu else live).append((rms_pu, is_nominal))
    # Units that are switched off say nothing about the scale, unless all of them look so.
    judged = live or dead
    if 2 * len(far := [rms_pu for rms_pu, is_nominal in judged if not is_nominal]) > len(judged):
        yield (
            f"{len(far)} of {len(judged)} chunks have an rms around {median(far):.3g} times "
            "nominal: check the channels' scale, and diagnosis.nominal_voltage_v"
        )


def channel_rms(chunk: Chunk, row: int) -> float:
    samples = np.frombuffer(chunk.data[row], "<i2" if chunk.scales else "<f4").astype(float)
    return float(np.sqrt(np.mean(samples**2))) * (abs(chunk.scales[row]) if chunk.scales else 1)
