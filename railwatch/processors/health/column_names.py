"""Matches the headings of people's tables to index codes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product

from railwatch.schemas.profile import Profile


class ColumnNames:
    """A heading matches by code, name or both, in any case and punctuation.

    It may end with the index's unit. With another unit, or if two indexes fit, it matches nothing.
    """

    def __init__(self, profiles: Iterable[Profile]) -> None:
        self._codes: set[str] = set()
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for profile in profiles:
            self._codes.update(profile.readings)
            for code in profile.readings:
                self._spellings[_plain(code)].add(code)
            for index in profile.indexes:
                code, name = index.code, index.name or index.code
                unit, short = index.unit, index.unit.partition(" ")[0]
                units = ("", unit, short, short.replace("°", "deg"), short.replace("%", "pct"))
                for stem, ending in product((code, name, code + name, name + code), units):
                    self._spellings[_plain(stem + ending)].add(code)
        self._spellings.pop("", None)

    def match(self, column: str) -> str | None:
        if column in self._codes:
            return column
        codes = self._spellings.get(_plain(column), ())
        return next(iter(codes)) if len(codes) == 1 else None


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
