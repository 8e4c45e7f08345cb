"""Holds the episodes that a run raised against the faults that were planted in it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from railwatch.schemas.episodes import Episode
from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.faults import Planted


class Score(NamedTuple):
    delays_s: dict[Planted, float]  # from each fault that was found to its episode, in event time
    missed: list[Planted]
    false: list[Episode]  # raised for nothing, or a second time for one fault


def score_episodes(truth: Sequence[Planted], transitions: Iterable[Episode]) -> Score:
    waiting = {(one.vehicle, one.unit, one.fault): one for one in truth if one.raises_episode}
    openings: dict[str, Episode] = {}
    for transition in transitions:
        openings.setdefault(transition.id, transition)
    delays_s, false = {}, []
    for episode in openings.values():
        if fault := waiting.pop((episode.vehicle, episode.unit, episode.fault), None):
            delays_s[fault] = (episode.time_ns - fault.start_ns) / NS_PER_S
        else:
            false.append(episode)
    return Score(delays_s, list(waiting.values()), false)
