"""Simulated fleets through the whole pipeline. benchmarks/quiet_day.py is the long form."""

import itertools

import pytest
from msgspec.structs import replace

from railwatch.connectors.models import load_models
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.results import Results
from railwatch.schemas.settings import Settings
from railwatch.simulation.fleet import Fleet
from railwatch.simulation.scoring import score_episodes


@pytest.fixture(scope="module")
def run():
    models = load_models(Settings())

    def run(fleet):
        (kind,) = fleet.kinds
        pipeline, records, results = Pipeline(kind, models), fleet.records(kind), Results()
        while batch := list(itertools.islice(records, 1000)):
            results.extend(pipeline.feed(batch))
        results.extend(pipeline.finish())
        assert results.rejected == []
        return results

    return run


def assert_one_episode_each(fleet, results, deadline_s):
    score = score_episodes(fleet.truth, results.episodes)
    assert (score.missed, score.false) == ([], [])
    assert min(score.delays_s.values()) >= 0
    lasting = [delay_s for fault, delay_s in score.delays_s.items() if fault.pattern == "lasting"]
    assert max(lasting) <= deadline_s


def test_a_healthy_day_of_readings_raises_nothing(run):
    fleet = Fleet(
        vehicles=10, duration_s=86_400, faulty_share=0, kinds=["readings"], reading_period_s=20
    )
    results = run(fleet)
    assert {(one.late, one.running) for one in results.assessments} > {(True, True), (False, False)}
    assert results.episodes == []


def test_healthy_inverters_raise_nothing_as_they_power_up(run):
    results = run(Fleet(vehicles=30, duration_s=50, faulty_share=0, kinds=["waveforms"]))
    assert {one.verdict.label for one in results.diagnoses} >= {"off", "sag", "normal"}
    assert results.episodes == []


def test_each_waveform_fault_of_a_one_minute_run_raises_one_episode(run):
    fleet = Fleet(vehicles=13, duration_s=60, faulty_share=1, kinds=["waveforms"])
    results = run(fleet)
    assert_one_episode_each(fleet, results, deadline_s=10)
    for event in (fault for fault in fleet.truth if fault.pattern == "isolated"):
        seen = {one.verdict.label for one in results.diagnoses if one.vehicle == event.vehicle}
        assert seen == {"normal", event.fault}


@pytest.mark.parametrize(("duration_s", "reading_period_s"), [(60, 1), (26 * 3600, 10)])
def test_each_health_fault_raises_one_episode_even_overnight(run, duration_s, reading_period_s):
    fleet = Fleet(
        vehicles=8,
        duration_s=duration_s,
        faulty_share=1,
        kinds=["readings"],
        reading_period_s=reading_period_s,
    )
    results = run(fleet)
    assert_one_episode_each(fleet, results, deadline_s=120)
    for fault in fleet.truth:
        last = [one for one in results.assessments if one.vehicle == fault.vehicle][-1]
        assert last.level == fault.level


def test_the_score_notices_misses_and_repeats(run):
    fleet = Fleet(vehicles=2, duration_s=60, faulty_share=1, kinds=["readings"])
    first, second = run(fleet).episodes
    repeat = replace(first, id="again")
    score = score_episodes(fleet.truth, [first, first, repeat])
    assert [fault.vehicle for fault in score.missed] == [second.vehicle]
    assert score.false == [repeat]
