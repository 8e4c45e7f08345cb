"""Writes a page: one file, with no script and nothing to fetch."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.plain_text import plain

_START = b"<!doctype html>"


def _as_text(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("railwatch.report"),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters["percent"] = "{:.1%}".format
_PAGES.filters["thousands"] = "{:,}".format


def write_page(path: Path, template: str, **values: object) -> None:
    # `--report *.wav` must not cost a recording.
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        with path.open("rb") as file:
            if file.read(len(_START)) not in (_START, b""):
                raise RailwatchError(f"{path} exists and is not a report: name another file")
    page = _PAGES.get_template(template).render(values)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8")
