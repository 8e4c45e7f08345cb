import random

import pytest

from tests.episodes.scripts import HOUR_S, interleaved, opened, story, track, windows


def test_a_lasting_fault_opens_once_and_closes_after_healthy_running():
    first, last = track(windows("." * 10 + "h" * 100 + "." * 400))
    assert story([first, last]) == [("open", "harmonics", 15), ("closed", "harmonics", 410)]
    assert (first.id, first.started_ns) == (last.id, last.started_ns)
    assert first.evidence.startswith("harmonics for 5 s; lowest rms 0.70 pu")
    assert "filter" in first.action
    assert first.severity == "warning"
    assert first.excerpt
    assert not last.excerpt


@pytest.mark.parametrize(
    "script",
    ["..ssss..", ("p" + "." * 80) * 20, ("sss" + "." * 20) * 4, ("?" + "." * 9) * 20],
    ids=["brief", "far apart", "long events count once", "odd windows"],
)
def test_isolated_events_raise_nothing(script):
    assert track(windows(script)) == []


def test_a_recurring_fault_is_one_episode_even_with_a_short_clear_time():
    transitions = track(windows(("p" + "." * 59) * 30), clear_s=10)
    assert story(transitions) == [("open", "pulse_transient", 241)]
    assert transitions[0].evidence.startswith("pulse_transient 5 times in 241 s")


def test_a_fault_that_returns_is_a_new_episode_only_after_it_has_cleared():
    assert len(opened(track(windows(("h" * 20 + "." * 299) * 3)))) == 1
    assert len(opened(track(windows(("h" * 20 + "." * 300) * 3)))) == 3


@pytest.mark.parametrize("window_s", [0.02, 0.1706667, 0.2, 1, 2, 5])
def test_any_window_length_opens_within_ten_seconds(window_s):
    ((_, _, at_s),) = story(track(windows("h" * round(30 / window_s), window_s=window_s)))
    assert 4 <= at_s <= 10


def test_one_event_in_a_long_window_is_not_lasting():
    assert track(windows("..p..", window_s=10)) == []


def test_a_unit_that_is_recorded_now_and_then_still_raises_its_fault():
    assert opened(track(windows("..hhhhhhhh", every_s=HOUR_S))) == ["harmonics"]
    assert track(windows(".h" * 20, every_s=HOUR_S)) == []


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("hh.h.hh..h" * 30, "harmonics"),
        ("ssusi" * 30 + "u" * 400, "sag"),
        ("hh??h" * 10 + "?" * 400 + "hh", "harmonics"),
        ("hf" * 100, "harmonics"),
        ("F" * 200, "frequency_variation"),
        ("h" * 60 + "PhhhPPhhhh" * 50, "harmonics"),
        (("p" + "." * 19 + "o" + "." * 19) * 20, "pulse_transient"),
        ("aabaab" * 10 + "b" * 50, "inner_race"),
        ("?" * 50, "unknown"),
    ],
)
def test_flickering_and_side_labels_are_one_episode(script, fault):
    assert [one[:2] for one in story(track(windows(script)))] == [("open", fault)]


def test_separate_faults_of_one_unit_are_separate_episodes():
    assert opened(track(windows("h" * 60 + "F" * 60))) == ["harmonics", "frequency_variation"]
    assert opened(track(windows("s" * 20 + "." * 30 + "u" * 20))) == ["sag", "unbalance"]


def test_a_side_label_that_outlives_its_host_gets_its_own_episode():
    assert opened(track(windows("F" * 60 + "h" * 60))) == ["frequency_variation", "harmonics"]


@pytest.mark.parametrize("script", ["u" * 60 + "s" * 60, "h" * 60 + "Ihhhhhhhhh" * 20])
def test_a_graver_label_escalates_once(script):
    first, second = track(windows(script))
    assert (first.severity, second.severity, second.state) == ("warning", "critical", "escalated")
    assert (second.id, second.fault) == (first.id, first.fault)
    assert second.action != first.action


def test_rare_dips_never_escalate():
    assert len(track(windows(("u" * 400 + "s") * 10))) == 1


def test_neither_off_nor_silence_nor_another_night_ends_an_episode():
    night = windows("u" * 20 + "si" + "_" * 1000) + windows("_is" + "u" * 20, 9 * HOUR_S)
    assert story(track(night)) == [("open", "unbalance", 5)]


def ramp(seconds):
    return [220 * (number + 0.5) / seconds for number in range(seconds)]


@pytest.mark.parametrize("seconds", [1, 3, 8, 25])
@pytest.mark.parametrize("knows_command", [False, True])
def test_power_cycles_raise_nothing(seconds, knows_command):
    on, off = (True, False) if knows_command else (None, None)
    up = "_" * 6 + "i" + "s" * (seconds - 1)
    cycles = []
    for _ in range(8):
        cycles += windows("___", len(cycles), commanded_on=off)
        cycles += windows(up, len(cycles), commanded_on=on, rms_v=[0] * 6 + ramp(seconds))
        cycles += windows("." * 10, len(cycles), commanded_on=on)
        cycles += windows(
            up[::-1][:seconds], len(cycles), commanded_on=off, rms_v=ramp(seconds)[::-1]
        )
    assert track(cycles) == []


@pytest.mark.parametrize("shutdown", ["i", "sss", "s_"])
def test_power_cycles_of_a_gateway_that_goes_silent_raise_nothing(shutdown):
    script = "is" + "." * 10 + shutdown
    rms_v = [50, 150] + [220] * 10 + [150, 80, 30]
    assert track(one for n in range(10) for one in windows(script, 30 * n, rms_v=rms_v)) == []


def test_recurring_interruptions_in_a_backlog_are_no_power_cycles():
    mixed = interleaved(windows("i........." * 6), windows("." * 60, HOUR_S), speed=1)
    assert opened(track(mixed)) == ["interruption"]


def test_a_ramp_out_of_silence_raises_nothing():
    assert track(windows("s" * 12 + "...", rms_v=[*ramp(12), 220, 220, 220])) == []


def test_a_fault_from_power_up_opens_within_ten_seconds():
    assert story(track(windows("_" * 10 + "h" * 20))) == [("open", "harmonics", 18)]


def test_a_collapse_while_commanded_on_is_no_shutdown():
    falling = windows("s" * 20, commanded_on=True, rms_v=ramp(20)[::-1])
    assert story(track(falling)) == [("open", "sag", 5)]


def test_lost_output_needs_the_command():
    script = "..i" + "_" * 60
    (episode,) = track(windows(script, commanded_on=True))
    assert story([episode]) == [("open", "lost_output", 11)]
    assert episode.severity == "critical"
    assert track(windows(script)) == track(windows(script, commanded_on=False)) == []


def test_repeated_dropouts_are_one_episode():
    assert opened(track(windows(("i__i" + "." * 20) * 10, commanded_on=True))) == ["interruption"]


def test_severity_and_action_can_be_set():
    (episode,) = track(
        windows("a" * 9), critical_faults=["inner_race"], actions={"inner_race": "Go"}
    )
    assert (episode.severity, episode.action) == ("critical", "Go")


LIVE_S = 6 * HOUR_S


@pytest.mark.parametrize("speed", [1, 10])
def test_a_backlog_beside_healthy_live_windows_raises_its_fault_once(speed):
    backlog = windows("." * 50 + "h" * 900 + "." * 50)
    transitions = track(interleaved(backlog, windows("." * 1400, LIVE_S), speed))
    assert [state for state, *_ in story(transitions)] == ["open", "closed"]
    assert story(transitions)[0] == ("open", "harmonics", 55)


@pytest.mark.parametrize("healthy_s", [0, 200])
def test_a_fault_that_began_in_the_backlog_and_goes_on_is_one_episode(healthy_s):
    backlog = windows("." * healthy_s + "h" * (1000 - healthy_s))
    transitions = track(interleaved(backlog, windows("h" * 200, 1000)))
    assert [state for state, *_ in story(transitions)] == ["open"]


def test_an_old_fault_is_reported_without_touching_the_current_episode():
    transitions = track(windows("h" * 20, LIVE_S) + windows("h" * 20 + "." * 2000))
    assert story(transitions) == [
        ("open", "harmonics", LIVE_S + 5),
        ("open", "harmonics", 5),
        ("closed", "harmonics", 320),
    ]
    assert transitions[0].id != transitions[1].id == transitions[2].id
    assert transitions[1].excerpt


def test_old_windows_do_not_reopen_a_closed_episode():
    live = windows("h" * 20) + windows("." * 400, 100)
    assert len(track(live + windows("h" * 80, 20))) == 2


@pytest.mark.parametrize("seed", range(5))
def test_any_order_of_windows_raises_one_episode(seed):
    shuffled = windows("." * 200 + "s" * 1500 + "." * 200)
    random.Random(seed).shuffle(shuffled)
    assert opened(track(shuffled)) == ["sag"]


def test_newest_first_raises_one_episode():
    assert opened(track(windows("." * 400 + "s" * 900 + "." * 400)[::-1])) == ["sag"]
    assert track(windows(("p" + "." * 200) * 10)[::-1]) == []


def test_settings_name_faults_in_any_letter_case():
    [one] = track(windows("h" * 9), critical_faults=["Harmonics"], actions={"HARMONICS": "Ring us"})
    assert (one.severity, one.action) == ("critical", "Ring us")
