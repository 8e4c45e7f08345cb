"""`railwatch settings`."""

from importlib.resources import files


def command() -> None:
    """Print a commented settings file with every default, to save as railwatch.toml."""
    print((files("railwatch") / "sample_settings.toml").read_text(encoding="utf-8"), end="")
