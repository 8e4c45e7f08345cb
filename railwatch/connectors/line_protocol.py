"""Users' text in InfluxDB's line protocol, spelled so that 1.x, 2.x and 3 all read it back."""

import re
from functools import lru_cache

# A line can't hold a control character, so each is written as its Unicode picture.
_CONTROLS = {code: 0x2400 + code for code in range(32)}
_TAG = _CONTROLS | {ord(c): "\\" + c for c in ", ="}
_STRING = _CONTROLS | {ord(c): "\\" + c for c in '\\"'}
# In a tag, the servers disagree on these backslashes or can't store them at all.
_AMBIGUOUS_BACKSLASH = re.compile(r"\\(?=[\\, =]|\Z)")


def tag_value(text: str) -> str:
    """`text` as a tag's value: exact for every name that a message may carry."""
    return _AMBIGUOUS_BACKSLASH.sub("⧵", text).translate(_TAG)


def tags(**values: str) -> str:
    """`,key=value` for each tag. An empty one is left out, and InfluxDB reads it as empty."""
    return "".join(f",{key}={tag_value(text)}" for key, text in sorted(values.items()) if text)


@lru_cache(maxsize=4096)
def string(text: str) -> str:
    """`text` as a string field's value."""
    return f'"{text.translate(_STRING)}"'
