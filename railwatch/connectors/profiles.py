"""Reads and writes profiles."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from railwatch.connectors.settings_file import read_toml, validated
from railwatch.connectors.tables.errors import naming
from railwatch.processors.health.weights import check_judgments
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.profile import PROFILE_FORMAT, Profile

if TYPE_CHECKING:
    from railwatch.processors.health.assessors import Assessors

BUILT_IN = Path(__file__).parent.parent / "profiles" / "traction.toml"

_PLACE = re.compile(r"(?<=[:;] )components\.(\d+)(?:\.indexes\.(\d+))?")


def load_profile(path: Path | None = None) -> Profile:
    """The profile at `path`, or the built-in one."""
    path = path or BUILT_IN
    values = read_toml(path)
    if (found := values.get("format")) != PROFILE_FORMAT:
        raise RailwatchError(
            f"{path}: this version reads profiles that start with `format = {PROFILE_FORMAT}`"
            + f", not {found!r}" * (found is not None)
        )
    try:
        profile = validated(Profile, values, str(path))
    except RailwatchError as error:
        raise RailwatchError(_PLACE.sub(partial(_named, values), str(error))) from None
    with naming(path):
        check_judgments(profile)
    return profile


def _named(values: dict[str, Any], place: re.Match[str]) -> str:
    """`components.3.indexes.0` as `motor.C41`. What has no name is counted from 1."""
    names, table = [], values
    for number, key, name in ((place[1], "components", "name"), (place[2], "indexes", "code")):
        if number:
            table = table[key][int(number)]
            names.append(str((isinstance(table, dict) and table.get(name)) or int(number) + 1))
    return ".".join(names)


def save_profile(profile: Profile, path: Path) -> None:
    values = profile.model_dump(mode="json", exclude_defaults=True)
    path.write_text(tomli_w.dumps(values), encoding="utf-8")


def load_assessors(settings: HealthSettings) -> "Assessors":
    """The profiles that `settings` names, with their SVMs fitted."""
    # Numba and scikit-learn take a second to import, and reading a profile needs neither.
    from railwatch.processors.health.assessors import Assessors

    paths = dict.fromkeys([settings.profile, *(rule.profile for rule in settings.rules)])
    return Assessors(settings, {path: load_profile(path) for path in paths})
