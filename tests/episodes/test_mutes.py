import tomllib

import pytest

from railwatch.connectors.settings_file import validated
from railwatch.processors.episodes.tracker import EpisodeTracker
from railwatch.schemas.episodes import EpisodeSettings
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import NS_PER_S
from tests.episodes.scripts import START_S, feed, minutes, opened, track, windows

WORKSHOP = [{"vehicles": ["T?"], "from": "2026-03-02T08:01:00Z", "until": "2026-03-02T08:10:00Z"}]


def notices(transitions):
    return [(one.state, one.muted) for one in transitions]


def test_a_fault_within_the_mute_notifies_nobody_even_of_its_end():
    transitions = track(windows("h" * 400 + "." * 400, 100), mute=WORKSHOP)
    assert notices(transitions) == [("open", True), ("closed", True)]


@pytest.mark.parametrize("results", [windows("h" * 900, 100), minutes("b" * 20, 120)])
def test_a_fault_that_outlasts_the_mute_notifies_once(results):
    transitions = track(results, mute=WORKSHOP)
    assert notices(transitions) == [("open", True), ("open", False)]
    assert len(opened(transitions)) == 1


def test_powering_up_after_a_repair_does_not_notify():
    repaired = windows("s" * 20, 100) + windows("__iss" + "." * 400, 700)
    assert notices(track(repaired, mute=WORKSHOP)) == [("open", True), ("closed", True)]


def test_a_known_fault_goes_quiet_in_the_workshop_but_its_end_is_told():
    transitions = track(windows("h" * 100 + "." * 400), mute=WORKSHOP)
    assert notices(transitions) == [("open", False), ("open", True), ("closed", False)]


def test_other_vehicles_are_not_muted():
    assert notices(track(windows("h" * 9), mute=[{"vehicles": ["T", "T12"]}])) == [("open", False)]


def test_removing_a_mute_between_runs_notifies():
    muted = EpisodeTracker(EpisodeSettings(mute=[{"vehicles": ["*"]}]))
    feed(muted, windows("h" * 9))
    restored = EpisodeTracker(EpisodeSettings(), muted.snapshot())
    assert notices(feed(restored, windows("h" * 30, 9))) == [("open", False)]


@pytest.mark.parametrize(
    "moment", ["2026-03-02", "2026-03-02T00:00:00", "2026-03-02T01:00:00+01:00", '"2026-03-02"']
)
def test_times_are_utc_unless_they_say_otherwise(moment):
    values = tomllib.loads(f"[[mute]]\nvehicles = ['T1']\nfrom = {moment}")
    (mute,) = validated(EpisodeSettings, values, "file").mute
    midnight_ns = (START_S - 8 * 3600) * NS_PER_S
    assert mute.covers("T1", midnight_ns)
    assert not mute.covers("T1", midnight_ns - NS_PER_S)


def test_a_mute_that_ends_before_it_starts_is_refused():
    values = {"mute": [{"vehicles": ["T1"], "from": "2026-03-02", "until": "2026-03-01"}]}
    with pytest.raises(RailwatchError, match="`until` must come after `from`"):
        validated(EpisodeSettings, values, "file")


@pytest.mark.parametrize("moment", [20270108, "20270108"])
def test_a_date_without_dashes_is_not_taken_for_1970(moment):
    with pytest.raises(RailwatchError, match="write a date such as"):
        validated(EpisodeSettings, {"mute": [{"vehicles": ["T1"], "until": moment}]}, "file")
