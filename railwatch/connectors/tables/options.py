"""What a user can say about a file that leaves it open."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO

from railwatch.schemas.errors import RailwatchError


@dataclass(frozen=True)
class TextOptions:
    encoding: str | None = None  # UTF-8 where None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: str | None = None  # of times that state none; UTC where None

    @property
    def codec(self) -> str:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise RailwatchError(f"--encoding: {self.encoding!r} is no known encoding") from None
        return self.encoding or "utf-8-sig"

    def open(self, path: Path) -> TextIO:
        """Bytes that don't decode become U+FFFD: most lie in titles that nothing reads."""
        return path.open(encoding=self.codec, errors="replace")


UNDECODED = "\ufffd"
ENCODING_ADVICE = "give the file's --encoding, such as cp1252"
