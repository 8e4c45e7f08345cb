"""Which channels of a source hold the phase voltages."""

import re

from railwatch.schemas.errors import RailwatchError

# A word such as va, Ub, V_L1, Uab or voltage; not a neutral or residual such as Vn or U0.
_VOLTAGE = re.compile(
    r"(?<![a-z0-9])(?:[uv][ _-]?(?:l?[123]{1,2}|[abcrstuvwy]{1,2})[neg]?|[uv]|volt(?:age|s)?)"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)
_CURRENT = re.compile(
    r"(?<![a-z0-9])(?:i[ _-]?(?:l?[0-3]|[abcnrstuvwy])?|current|amps?)(?![a-z0-9])", re.IGNORECASE
)


def phase_channels(channels: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[int, ...]:
    """The positions of `wanted`, else of the one to three channels that are plainly voltages."""
    listed = ", ".join(channels[:12]) + (", ..." if len(channels) > 12 else "")
    if wanted:
        if missing := [name for name in wanted if name not in channels]:
            raise RailwatchError(f"no channel named {missing[0]}: the channels are {listed}")
        if len(wanted) > 3:
            raise RailwatchError(f"the built-in model takes up to three phases, not {len(wanted)}")
        return tuple(channels.index(name) for name in wanted)

    voltages = tuple(i for i, name in enumerate(channels) if _VOLTAGE.search(name))
    others = tuple(
        i for i, name in enumerate(channels) if i in voltages or not _CURRENT.search(name)
    )
    if len(channels) in (1, 3) and len(others) in (0, len(channels)):
        return tuple(range(len(channels)))
    if 1 <= len(voltages) <= 3:
        return voltages
    if len(others) in (1, 3):
        return others
    raise RailwatchError(
        f"can't tell which of {listed} are the phase voltages: "
        "name one or three with --channels, or with `channels` under [diagnosis]"
    )
