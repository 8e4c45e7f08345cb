"""What a table's header says about time: which column holds it, its unit, a stated rate."""

import re

from railwatch.connectors.tables.layout import Layout, kind_of, split_unit
from railwatch.schemas.errors import RailwatchError

_PREFIXES = {
    "": 1.0,
    **dict.fromkeys(("m", "milli"), 1e-3),
    **dict.fromkeys(("u", "µ", "μ", "micro"), 1e-6),
    **dict.fromkeys(("n", "nano"), 1e-9),
    **dict.fromkeys(("p", "pico"), 1e-12),
}
_SECONDS = re.compile(rf"({'|'.join(_PREFIXES)})(?:s|secs?|seconds?|sekunden?)")
_HERTZ = re.compile(r"([kmg]?)(?:hz|sa?/s|sps|samples/s(?:ec(?:ond)?)?|samples per second)")
_TIME = r"(?:(?:elapsed|relative|rel|sample)[ _.]*)?(?:t|time|timestamp|zeit|temps|tiempo|tempo)"
_TIME_NAME = re.compile(rf"{_TIME}(?:(?:[ _/,-]+(?:in )?|(?<=time))(\S+))?")
_COUNTER_NAME = re.compile(
    r"(sample|point|row)s?[ _]?(no\.?|number|index|#)?|index|idx|nr?|no\.?|#"
)
_RATE_KEY = r"(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|abtastrate|fs|sample_?rate_hz)"
_INTERVAL_KEY = (
    r"(?:(?:sampl(?:e|ing)|time)[ _]?(?:interval|period|step)|(?:x[ _]?)?increment|interval"
    r"|h[ _]?resolution|delta[ _]?[tx]|dt|tinc)"
)
_TIME_UNIT_KEY = re.compile(r"(h|x|horizontal|time)[ _]?units?:?")
_STATEMENT = (
    r"(?:^|[\s#%,;]){key}\s*(?:[(\[](?P<before>[^)\]]*)[)\]])?[\s:=]+"
    r"(?P<number>\+?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?) *\t?(?P<after>[^\W\d][\w/]*|\ufffds)?"
)


def seconds_per(unit: str) -> float | None:
    match = _SECONDS.fullmatch(unit.lower())
    return _PREFIXES[match[1]] if match else None


def time_unit_of(name: str, unit: str) -> str | None:
    """The unit of a time column, "" where it states none, and None for any other column."""
    if seconds_per(unit):
        return unit
    if match := _TIME_NAME.fullmatch(name.lower()):
        suffix = match[1] or ""
        # T_motor is a temperature; time_stamp and time_min are times.
        if seconds_per(suffix) or not suffix or len(name) - len(suffix) > 3:
            return unit or suffix.removeprefix("stamp")
    return name if seconds_per(name) and len(name) > 1 else None


def is_counter(name: str, unit: str) -> bool:
    return unit.lower() == "sequence" or bool(_COUNTER_NAME.fullmatch(name.lower()))


def stated_time_unit(layout: Layout) -> str:
    rows = (row for row in layout.head if len(row) > 1)
    return next((row[1] for row in rows if _TIME_UNIT_KEY.fullmatch(row[0].lower())), "")


def stated_rate_hz(layout: Layout, decimal: str | None) -> float | None:
    """The rate or interval in the header, beside its label or below it."""
    rows = [row for row in layout.head if any(kind_of(cell) == "text" for cell in row)]
    texts = ["\t".join(row) for row in rows]
    for above, below in zip(layout.head[: layout.first_line], layout.head[1:], strict=False):
        texts += [f"{a}\t{b}" for a, b in zip(above, below, strict=False) if kind_of(b) == "number"]
    for key in (_INTERVAL_KEY, _RATE_KEY):
        statement = re.compile(_STATEMENT.format(key=key))
        for match in filter(None, (statement.search(text.lower()) for text in texts)):
            number = _number(match["number"], layout.separator, decimal)
            unit = match["before"] or match["after"] or ""
            if not number:
                continue
            if key == _RATE_KEY and (hertz := _HERTZ.fullmatch(unit or "hz")):
                return number * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[hertz[1]]
            if key == _INTERVAL_KEY and (
                seconds := seconds_per(unit or stated_time_unit(layout) or "s")
            ):
                return float(f"{1 / (number * seconds):.12g}")
    return None


def _number(text: str, separator: str, decimal: str | None) -> float | None:
    if decimal is None and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and separator != ",":
        raise RailwatchError(
            f"{text!r} in the header may hold a decimal mark or a thousands mark; "
            "give --decimal point or --decimal comma"
        )
    if re.fullmatch(
        r"[1-9]\d{0,2}(,\d{3})+" if decimal != "comma" else r"[1-9]\d{0,2}(\.\d{3})+", text
    ):
        text = re.sub("[.,]", "", text)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def titles(layout: Layout, column: int) -> tuple[str, str]:
    """A column's name and unit."""
    name, unit = split_unit(layout.names[column])
    return name, layout.units[column] or unit
