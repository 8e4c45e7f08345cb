"""How indexes, counts and times are written, in the terminal and in reports alike."""

from collections.abc import Iterable

from railwatch.schemas.health import Assessment
from railwatch.schemas.profile import Index, Profile
from railwatch.schemas.times import format_time


def index_name(code: str, index: Index | None) -> str:
    return f"{code} {index.name}".strip() if index and index.name != code else code


def profile_notes(profiles: Iterable[Profile]) -> list[str]:
    return list(dict.fromkeys(f"Profile {one.name}: {one.note}" for one in profiles if one.note))


def blamed_readings(assessment: Assessment, profile: Profile) -> list[str]:
    """Such as `C43 winding temperature 191.5 °C`, the most to blame first."""
    indexes = {index.code: index for index in profile.indexes}
    values = {index.code: index.value for index in assessment.indexes}
    return [
        f"{index_name(code, indexes[code])} {values[code]:.4g} {indexes[code].unit}".strip()
        for code in assessment.contributors
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def minute(time_ns: int) -> str:
    return format_time(time_ns)[:16].replace("T", " ")


def second(time_ns: int) -> str:
    return format_time(time_ns)[:19].replace("T", " ")
