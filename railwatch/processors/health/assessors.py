"""Profiles made ready to assess: their rules as arrays, their SVMs, and the results they give."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path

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

_LEVELS = (*LEVELS, UNKNOWN_LEVEL)

Heading = tuple[tuple[str, str], int, bool]  # vehicle and drive, time, and whether late


class Assessor:
    """One profile. `codes` are the columns of the readings, which other profiles share."""

    def __init__(self, profile: Profile, codes: Sequence[str], settings: HealthSettings) -> None:
        self.profile = profile
        self.codes = tuple(index.code for index in profile.indexes)
        self.scorer = Scorer(profile)
        self.model_id = _digest(
            METHOD_VERSION,
            settings.window_s,
            settings.grace_s,
            profile.model_dump_json(exclude={"note"}),
        )
        column = {code: position for position, code in enumerate(codes)}
        self.columns = np.array([column[code] for code in self.codes])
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
        self._owners = [part.name for part in profile.components for _ in part.indexes]
        self._always_runs = not any(index.when for index in profile.indexes)

    def assess(
        self, headings: Sequence[Heading], summaries: Table, trends: Sequence[tuple[Trend, ...]]
    ) -> list[Assessment]:
        """One result for each row of `summaries`, (windows, columns of the readings)."""
        r = summaries["r"].take(self.columns, axis=1)
        scores, levels, published, blamed = self.scorer.score(
            r, summaries["waiting"].take(self.columns, axis=1)
        )
        # Built a column at a time, since these objects cost more than the arithmetic.
        all_indexes = map(
            IndexHealth,
            cycle(self.codes),
            summaries["value"].take(self.columns, axis=1).ravel().tolist(),
            r.ravel().tolist(),
            summaries["excursions"].take(self.columns, axis=1).ravel().tolist(),
            cycle(self._owners),
        )
        all_levels = map(_LEVELS.__getitem__, levels.ravel().tolist())
        all_scores = iter([None if score != score else score for score in scores.ravel().tolist()])
        codes, results = self.codes, []
        for (source, time_ns, late), incomplete, running, paper, positions, own_trends in zip(
            headings,
            np.isnan(r).any(axis=1).tolist(),
            (summaries["active"].any(axis=1) | self._always_runs).tolist(),
            published.tolist(),
            blamed.tolist(),
            trends,
            strict=True,
        ):
            level, score = next(all_levels), next(all_scores)
            components = tuple(map(ComponentHealth, self._components, all_levels, all_scores))
            indexes = tuple(islice(all_indexes, len(codes)))
            missing: tuple[str, ...] = ()
            if incomplete:
                missing = tuple([index.code for index in indexes if math.isnan(index.r)])
                indexes = tuple([index for index in indexes if not math.isnan(index.r)])
            results.append(
                Assessment(
                    *source,
                    time_ns,
                    late,
                    level,
                    score,
                    ACTIONS[level],
                    incomplete,
                    missing,
                    tuple([codes[position] for position in positions if position != NONE]),
                    components,
                    indexes,
                    own_trends,
                    _LEVELS[paper],
                    self.model_id,
                    running,
                )
            )
        return results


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
    ) -> list[Assessment]:
        """Each window's result by the member at its place in `positions`."""
        trends: list[tuple[Trend, ...]] = [()] * len(headings)
        for job, code, *forecast in forecasts:
            trends[int(job)] += (Trend(self.codes[int(code)], *forecast),)
        if len(self.members) == 1:
            return self.members[0].assess(headings, summaries, trends)
        results: dict[int, Assessment] = {}
        for position in set(positions.tolist()):
            jobs = np.flatnonzero(positions == position).tolist()
            assessed = self.members[position].assess(
                [headings[job] for job in jobs], summaries[jobs], [trends[job] for job in jobs]
            )
            results.update(zip(jobs, assessed, strict=True))
        return [results[job] for job in range(len(headings))]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
