"""What a message may hold, and the refusal of one that holds more."""

import re
from functools import lru_cache
from typing import Literal

MAX_MESSAGE_BYTES = 4 * 1024 * 1024  # four times what a broker takes by default
MAX_NESTING = 32
MAX_NAME_LENGTH = 128
MAX_CHANNELS = 64
MIN_SAMPLE_RATE_HZ = 100.0
MAX_SAMPLE_RATE_HZ = 1e6
MAX_CHUNK_S = 600.0
MAX_SAMPLE = 1e9  # sums of squares must stay finite in float32
MAX_SCALE = MAX_SAMPLE / 32768
MAX_READING = 1e15
MAX_DETAIL_LENGTH = 300

Cause = Literal[
    "empty",
    "too_large",
    "too_deep",
    "malformed",
    "invalid",
    "bad_name",
    "bad_time",
    "impossible_time",
    "bad_samples",
    "bad_value",
    "no_known_index",
    "wrong_key",
    "model_mismatch",
    "too_late",
    "too_many_units",
]


class Refusal(Exception):
    """Why one record can't be used. It becomes a `Rejected`, and the stream goes on."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(cause, detail)
        self.cause = cause
        # A detail may quote the record, so it can be of any length and hold anything.
        self.detail = detail[:MAX_DETAIL_LENGTH].encode(errors="backslashreplace").decode()


_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# Line protocol has no escape for a backslash that InfluxDB 1.x would read as the start of one.
_UNESCAPABLE = re.compile(r'\\(?:[\\,= "]|$)')


@lru_cache(maxsize=65536)
def check_name(name: str, role: str) -> None:
    """Refuses a name that InfluxDB would not give back exactly."""
    if not name.strip():
        raise Refusal("bad_name", f"the {role} is blank")
    if len(name) > MAX_NAME_LENGTH:
        raise Refusal("bad_name", f"the {role} has more than {MAX_NAME_LENGTH} characters")
    if _CONTROL.search(name):
        raise Refusal("bad_name", f"the {role} {name!r} holds a control character")
    if _UNESCAPABLE.search(name):
        raise Refusal("bad_name", f"the {role} {name!r} has a backslash that InfluxDB can't store")
