"""Profiles made ready to assess: their rules as arrays, their SVMs, and the results they give."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice, repeat
from pathlib import Path
from typing import TypeVar

import numpy as np

from railwatch.processors.health.column_names import ColumnNames
from railwatch.processors.health.patterns import pattern_arrays
from railwatch.processors.health.scoring import Scorer
from railwatch.processors.health.tables import NONE, RULE, Table, profile_rules
from railwatch.schemas.health import (
    ACTIONS,
    LEVELS,
    UNKNOWN_LEVEL,
    Assessment,
    ComponentHealth,
    IndexHealth,
    Trend,
)
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.profile import Profile
from railwatch.schemas.stream import NS_PER_S

METHOD_VERSION = 1  # part of every model id; raise it when the same input can give another result

_LEVELS = np.array([*LEVELS, UNKNOWN_LEVEL], object)
_NO_SCORE = np.array(None)

Heading = tuple[str, str, int, bool]  # vehicle, drive, time, and whether late
Item = TypeVar("Item")


class Assessor:
    """One profile. `codes` are the columns of the readings, which other profiles share."""

    def __init__(self, profile: Profile, codes: Sequence[str], settings: HealthSettings) -> None:
        self.profile = profile
        self._codes = np.array([index.code for index in profile.indexes], object)
        self.scorer = Scorer(profile)
        self.model_id = _digest(
            METHOD_VERSION,
            settings.window_s,
            settings.grace_s,
            profile.model_dump_json(exclude={"note"}),
        )
        column = {code: position for position, code in enumerate(codes)}
        self.columns = np.array([column[code] for code in self._codes])
        self.rules = profile_rules(profile, codes)
        self.patterns = [
            (
                column[index.code],
                np.array([column[c] for c in pattern.readings]),
                *pattern_arrays(pattern),
            )
            for index in profile.indexes
            if (pattern := index.pattern)
        ]
        self._components = [component.name for component in profile.components]
        self._owners = np.array([p.name for p in profile.components for _ in p.indexes], object)
        self._always_runs = not any(index.when for index in profile.indexes)

    def assess(
        self,
        headings: Sequence[Heading],
        summaries: Table,
        trends: Sequence[tuple[Trend, ...]],
        ideal_indexes: bool,
    ) -> list[Assessment]:
        """One result for each row of `summaries`, (windows, columns of the readings)."""
        own = summaries.take(self.columns, axis=1)
        scores, levels, published, blamed = self.scorer.score(own["r"], own["waiting"])
        gaps = np.isnan(own["r"])
        listed = ~gaps if ideal_indexes else (own["r"] < 1) | (own["excursions"] > 0)
        # Built a column at a time, since these objects cost more than the arithmetic.
        places = listed.nonzero()[1]
        indexes = map(
            IndexHealth,
            self._codes[places].tolist(),
            *(own[field][listed].tolist() for field in ("value", "r", "excursions")),
            self._owners[places].tolist(),
        )
        scores = np.where(np.isnan(scores), _NO_SCORE, scores)
        components = map(
            ComponentHealth,
            cycle(self._components),
            _LEVELS.take(levels[:, 1:]).ravel().tolist(),
            scores[:, 1:].ravel().tolist(),
        )
        system_levels = _LEVELS[levels[:, 0]].tolist()
        return list(
            map(
                Assessment,
                *zip(*headings, strict=True),
                system_levels,
                scores[:, 0].tolist(),
                map(ACTIONS.__getitem__, system_levels),
                gaps.any(axis=1).tolist(),
                _by_row(self._codes[gaps.nonzero()[1]].tolist(), gaps),
                _by_row(self._codes[blamed[blamed != NONE]].tolist(), blamed != NONE),
                zip(*[components] * len(self._components), strict=True),
                _by_row(indexes, listed),
                trends,
                _LEVELS[published].tolist(),
                repeat(self.model_id),
                np.logical_or(own["active"].any(axis=1), self._always_runs).tolist(),
            )
        )


class Assessors:
    """The fleet's profiles, keyed in `profiles` as the settings name them."""

    def __init__(self, settings: HealthSettings, profiles: Mapping[Path | None, Profile]) -> None:
        self.settings = settings
        self.window_ns = round(settings.window_s * NS_PER_S)
        self.grace_ns = round(settings.grace_s * NS_PER_S)
        self.codes = tuple(dict.fromkeys(c for each in profiles.values() for c in each.readings))
        self.members = [Assessor(profile, self.codes, settings) for profile in profiles.values()]
        self.rules = np.array([member.rules for member in self.members], RULE)
        self._positions = {path: position for position, path in enumerate(profiles)}
        self._names = ColumnNames(profiles.values())
        self.model_id = self.members[self._positions[settings.profile]].model_id
        if settings.rules:
            served = [
                (rule.vehicles, self.members[self._positions[rule.profile]].model_id)
                for rule in settings.rules
            ]
            self.model_id = _digest(self.model_id, served)

    def position(self, vehicle: str) -> int:
        """The place in `members` of a vehicle's assessor."""
        matching = (rule.profile for rule in self.settings.rules if rule.matches(vehicle))
        return self._positions[next(matching, self.settings.profile)]

    def profile(self, vehicle: str) -> Profile:
        return self.members[self.position(vehicle)].profile

    def match(self, column: str) -> str | None:
        """The code that a table's column stands for, by code or by name."""
        return self._names.match(column)

    def assess(
        self,
        positions: np.ndarray,
        headings: Sequence[Heading],
        summaries: Table,
        forecasts: Iterable[Sequence[float]],
        ideal_indexes: bool,
    ) -> list[Assessment]:
        """Each window's result by the member at its place in `positions`."""
        trends: list[tuple[Trend, ...]] = [()] * len(headings)
        for job, code, *forecast in forecasts:
            trends[int(job)] += (Trend(self.codes[int(code)], *forecast),)
        if len(self.members) == 1:
            return self.members[0].assess(headings, summaries, trends, ideal_indexes)
        results: dict[int, Assessment] = {}
        for position in set(positions.tolist()):
            jobs = np.flatnonzero(positions == position).tolist()
            assessed = self.members[position].assess(
                [headings[job] for job in jobs],
                summaries[jobs],
                [trends[job] for job in jobs],
                ideal_indexes,
            )
            results.update(zip(jobs, assessed, strict=True))
        return [results[job] for job in range(len(headings))]


def _by_row(items: Iterable[Item], present: np.ndarray) -> Iterator[tuple[Item, ...]]:
    """`items`, one for each true cell of `present`, as a tuple for each of its rows."""
    return map(tuple, map(islice, repeat(iter(items)), present.sum(axis=1).tolist()))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
