"""Users' text, made fit to show."""

import unicodedata

_JOINERS = "\u200c\u200d"  # part of ordinary spelling in Persian and Indic scripts


def plain(text: str) -> str:
    """`text` with control characters spelled out, so that it can't steer a terminal or a page."""
    if text.isprintable():
        return text
    return "".join(c if _is_harmless(c) else ascii(c)[1:-1] for c in text)


def _is_harmless(character: str) -> bool:
    is_space = unicodedata.category(character) == "Zs"
    return character.isprintable() or is_space or character in _JOINERS
