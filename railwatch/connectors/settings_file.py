"""Loads settings: a TOML file, overridden by RAILWATCH_SECTION__KEY variables."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings

CONFIG_VARIABLE = "RAILWATCH_CONFIG"
DEFAULT_FILE = Path("railwatch.toml")
_PATH_KEYS = ("model", "profile", "ca_file", "cert_file", "key_file")
# In TOML's terms, where pydantic would speak of Python's types.
_CAUSES = {
    "tuple_type": "expected a list in [ ], or tables with double brackets around their heading",
    "string_type": "expected text in quotes",
    "float_parsing": "expected a number, with a decimal point and no unit",
}

Model = TypeVar("Model", bound=BaseModel)


class _Environment(BaseSettings, Settings):  # type: ignore[misc]
    """Tells pydantic-settings the shape of the variables."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RailwatchError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise RailwatchError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        hint = "; numbers take a decimal point, and text straight quotes"
        is_repeat = str(error).startswith("Cannot")
        raise RailwatchError(f"{path}: not valid TOML: {error}{hint * (not is_repeat)}") from error


def validated(model: type[Model], values: dict[str, Any], origin: str) -> Model:
    """`values` as a `model`, or one line that names each wrong key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A list whose items were all refused is reported as too short as well.
        faults = error.errors()
        faults = [fault for fault in faults if fault["type"] != "too_short"] or faults
        raise RailwatchError(f"{origin}: {'; '.join(map(_worded, faults))}") from None


def _worded(fault: ErrorDetails) -> str:
    key = ".".join(map(str, fault["loc"]))
    cause = _CAUSES.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    if fault["type"] == "extra_forbidden":
        is_lower = str(fault["loc"][-1]).islower()
        cause = "unknown key" if is_lower else "unknown key (keys are in lower case)"
    return f"{key}: {cause}" if key else cause


def load_settings(path: Path | None = None) -> Settings:
    """Settings from `path`, else $RAILWATCH_CONFIG, else ./railwatch.toml where it exists."""
    if path is None and (named := os.environ.get(CONFIG_VARIABLE)):
        path = Path(named)
    if path is None and DEFAULT_FILE.exists():
        path = DEFAULT_FILE
    values = _anchored(read_toml(path), path.parent) if path else {}
    for name in os.environ:
        section = re.match(r"RAILWATCH_([A-Z]+)__", name, re.IGNORECASE)
        if section and section[1].lower() not in Settings.model_fields:
            raise RailwatchError(f"environment: {name}: unknown section")
    source = EnvSettingsSource(_Environment, env_prefix="RAILWATCH_", env_nested_delimiter="__")
    try:
        overrides = source()
    except SettingsError as error:
        raise RailwatchError(f"environment: {error}") from None
    origin = " or ".join([str(path)] * bool(path) + ["environment"] * bool(overrides))
    return validated(Settings, _merged(values, overrides), origin)


def _anchored(value: Any, folder: Path, key: str = "") -> Any:
    """Paths start at the file's folder, so that it means the same wherever a command is run."""
    if key in _PATH_KEYS and isinstance(value, str):
        return folder / os.path.expanduser(value)  # noqa: PTH111, as Path raises for an unknown user
    if isinstance(value, dict) and key != "actions":
        return {name: _anchored(item, folder, name) for name, item in value.items()}
    return (
        [_anchored(item, folder) for item in value]
        if key == "rules" and isinstance(value, list)
        else value
    )


def _merged(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}
