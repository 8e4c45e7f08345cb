from dataclasses import replace

import numpy as np
import pytest

from railwatch.connectors.checks_scale import doubts_about_readings, doubts_about_waveforms
from railwatch.connectors.profiles import load_assessors
from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.schemas.diagnosis_settings import DiagnosisSettings
from railwatch.schemas.health_settings import HealthSettings
from railwatch.simulation.fleet import Fleet
from tests.sources.samples import records, waveform

FLEET = Fleet(vehicles=30, duration_s=2, faulty_share=0.2)
NOMINAL = 311 * np.sin(2 * np.pi * 50 * np.arange(1024) / 4096)


def doubts(*messages, **settings):
    chunks, _ = decode_chunks(records(*messages), False)
    return list(doubts_about_waveforms(chunks, DiagnosisSettings(**settings)))


def wave(factor, **changes):
    return waveform(channels={"va": (factor * NOMINAL).tolist()}, **changes)


def test_a_fleet_with_some_faults_raises_no_doubt():
    assessors = load_assessors(HealthSettings())
    readings = list(replace(FLEET, duration_s=300).records("readings"))
    rows, _ = ReadingDecoder(assessors.codes).decode(readings, True)
    assert not list(doubts_about_readings([rows], assessors))
    chunks, _ = decode_chunks(list(FLEET.records("waveforms")), True)
    assert chunks and not list(doubts_about_waveforms(chunks, DiagnosisSettings()))


@pytest.mark.parametrize("factor", [0.001, 1.73, 10])
def test_waveforms_far_from_nominal_are_doubted(factor):
    (doubt,) = doubts(wave(factor), wave(factor), wave(0))
    assert f"around {factor:g} times nominal" in doubt
    assert not doubts(wave(factor), rules=[{"units": ["aux"], "nominal_voltage_v": 220 * factor}])


def test_units_that_are_switched_off_raise_no_doubt():
    assert not doubts(wave(0), wave(0), wave(1))
    assert not doubts(wave(0, commanded_on=False))


def test_channels_that_do_not_show_the_phases_are_doubted():
    (doubt,) = doubts(waveform(channels={"left": [1], "right": [2]}))
    assert "which of left, right are the phase voltages" in doubt
