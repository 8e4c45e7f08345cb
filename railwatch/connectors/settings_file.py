"""Loads settings: a TOML file, overridden by RAILWATCH_SECTION__KEY variables."""

import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings

CONFIG_VARIABLE = "RAILWATCH_CONFIG"
DEFAULT_FILE = Path("railwatch.toml")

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
        raise RailwatchError(f"{path}: not valid TOML: {error}") from error


def validated(model: type[Model], values: dict[str, Any], origin: str) -> Model:
    """`values` as a `model`, or one line that names each wrong key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [
            ".".join(map(str, fault["loc"]))
            + ": "
            + ("unknown key" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        ]
        raise RailwatchError(f"{origin}: {'; '.join(faults)}") from None


def load_settings(path: Path | None = None) -> Settings:
    """Settings from `path`, else $RAILWATCH_CONFIG, else ./railwatch.toml where it exists."""
    if path is None and (named := os.environ.get(CONFIG_VARIABLE)):
        path = Path(named)
    if path is None and DEFAULT_FILE.exists():
        path = DEFAULT_FILE
    values = read_toml(path) if path else {}
    source = EnvSettingsSource(_Environment, env_prefix="RAILWATCH_", env_nested_delimiter="__")
    try:
        overrides = source()
    except SettingsError as error:
        raise RailwatchError(f"environment: {error}") from None
    origin = " or ".join([str(path)] * bool(path) + ["environment"] * bool(overrides))
    return validated(Settings, _merged(values, overrides), origin)


def _merged(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}
