from msgspec.structs import replace

from tests.episodes.scripts import HOUR_S, interleaved, minutes, opened, story, track


def test_bad_opens_in_two_windows_escalates_and_closes():
    transitions = track(minutes(".bbbwbw" + "." * 20))
    assert story(transitions) == [
        ("open", "motor", 120),
        ("escalated", "motor", 240),
        ("closed", "motor", 21 * 60),
    ]
    assert [one.severity for one in transitions] == ["warning", "critical", "critical"]
    assert transitions[0].evidence == "motor is bad, score 25; C41 = 7"
    assert transitions[1].action == "Repair or replace the motor now"
    assert len(opened(transitions)) == 1


def test_worse_opens_at_once_since_the_vehicle_may_never_report_again():
    assert story(track(minutes(".w"))) == [("open", "motor", 60)]


def test_a_lone_bad_window_raises_nothing():
    assert track(minutes(("b" + "." * 20) * 5 + "o" * 50)) == []


def test_hovering_at_the_limit_is_one_episode():
    assert len(track(minutes(("bb" + "o" * 200) * 5))) == 1


def test_each_component_has_its_own_episode():
    transitions = track(minutes("ww" + "." * 20, breaker="." + "b" * 21))
    assert [one[:2] for one in story(transitions)] == [
        ("open", "motor"),
        ("open", "breaker"),
        ("closed", "motor"),
    ]


def test_a_failing_system_with_no_failing_component_blames_the_weakest():
    assert opened(track(replace(one, level="bad") for one in minutes("oo"))) == ["motor"]


def test_parking_lost_sensors_and_unknown_windows_heal_nothing():
    results = minutes("ww") + minutes("." * 200, 120, running=False)
    results += minutes("." * 200, 5 * HOUR_S, missing=("C41",)) + minutes("?" * 200, 10 * HOUR_S)
    assert len(track(results)) == 1


def test_a_cold_morning_heals_nothing_but_a_repair_does():
    evening = minutes("bb")
    assert len(track(evening + minutes("." * 45 + "bbb", 8 * HOUR_S))) == 1
    assert track(evening + minutes("." * 75, 8 * HOUR_S))[-1].state == "closed"


def test_late_assessments_raise_their_fault_once():
    backlog = minutes("..." + "w" * 100, late=True)
    transitions = track(interleaved(backlog, minutes("." * 200, 6 * HOUR_S), speed=2))
    assert [one.state for one in transitions] == ["open", "closed"]
    assert "late" in transitions[0].evidence


def test_late_assessments_neither_close_nor_escalate_the_current_episode():
    current = minutes("bb", HOUR_S)
    older = minutes("." * 58 + "ww", late=True)
    newer = minutes("." * 100, HOUR_S + 120, late=True)
    assert len(track(current + older + newer)) == 1


def test_an_old_fault_that_joins_up_with_the_current_one_is_never_announced():
    current = minutes("w", HOUR_S) + minutes("w", HOUR_S - 840) + minutes("w", HOUR_S - 1680)
    older = minutes("w", 1800, late=True)
    results = current[:1] + older + current[1:] + minutes("w", 1500) + minutes("." * 99, 2 * HOUR_S)
    assert [one.state for one in track(results)] == ["open", "closed"]
