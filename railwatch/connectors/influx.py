"""Writes to and queries InfluxDB 1.x, 2.x and 3.

`write` returns only when every line is stored, beyond retention, or refused for a fault of its
own. A fault that would cost every later line too is raised instead, so that nothing is committed.
"""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import msgspec

from railwatch.connectors.influx_http import NO_ANSWER, Answer, InfluxHttp, printable
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.servers import InfluxSettings

BATCH_LINES = 5_000
BATCH_BYTES = 8 * 2**20  # below every server's default limit
FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 5.0
WHOLESALE_LINES = 20  # this many refused, and none stored, is no fault of single lines

# Servers name the cause only in words. Those about parsing quote the line, so they are tried first.
_UNPARSABLE = re.compile(r"unable to parse")
_BEYOND_RETENTION = re.compile(r"(beyond|outside)( of)?( the)? retention")
_DATABASE_AT_FAULT = re.compile(
    r"type conflict|schema conflict|invalid column type|limit exceeded|exceed limit"
)
_ABOUT_A_LINE = re.compile(r"pars(e|ing)|partial write|line protocol")
_DROPPED = re.compile(r"dropped=(\d+)")
_NOTHING_TO_WRITE = re.compile(r"requires points|empty")


class InfluxUnreachable(RailwatchError):
    """The server did not answer, or could not just now. This may pass by itself."""


class WriteAborted(RailwatchError):
    """The caller gave up waiting. Some of the lines may have been stored."""


class RefusedLine(NamedTuple):
    line: str
    cause: str


@dataclass(slots=True)
class WriteOutcome:
    """Every line is in exactly one of these."""

    stored: int = 0
    beyond_retention: int = 0
    refused: list[RefusedLine] = field(default_factory=list)


class Influx:
    def __init__(self, settings: InfluxSettings) -> None:
        self._settings = settings
        self._http = InfluxHttp(settings)
        self._batch_lines = BATCH_LINES
        self._place = {"db": settings.database, "rp": settings.retention_policy}
        if settings.api == "v1":
            self._write_to = "/write", self._place
        else:
            bucket = "/".join(filter(None, self._place.values()))
            self._write_to = "/api/v2/write", {"bucket": bucket, "org": settings.org}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def check(self) -> None:
        """Raises unless a write would be let through. It sends one without any point."""
        answer = self._post_lines(b"")
        if not (
            _is_stored(answer) or (answer.status == 400 and _NOTHING_TO_WRITE.search(answer.cause))
        ):
            raise self._error(answer, "write")

    def ensure_database(self) -> None:
        """Creates the database if a 1.x server lacks it, then does as `check`."""
        answer = self._post_lines(b"")
        if answer.status == 404 and "database not found" in answer.cause:
            name = re.sub(r'["\\]', r"\\\g<0>", self._settings.database)
            # Only an administrator may. For anyone else, the check names the missing database.
            self._http.post("/query", {}, {"q": f'CREATE DATABASE "{name}"'})
        self.check()

    def write(
        self,
        lines: Sequence[str],
        on_failure: Callable[[str], None] = lambda message: None,
        abort: threading.Event | None = None,
    ) -> WriteOutcome:
        """Stores lines of line protocol, timed in nanoseconds, however long that takes.

        Each attempt that fails for a passing cause is told to `on_failure`. Once `abort` is set,
        such a failure raises WriteAborted, and a server that works is still written to.
        """
        outcome = WriteOutcome()
        size = self._batch_lines
        pending = [lines[start : start + size] for start in reversed(range(0, len(lines), size))]
        while pending:
            batch = pending.pop()
            body = "\n".join(batch).encode()
            if len(body) > BATCH_BYTES and len(batch) > 1:
                parts = _halves(batch)
            else:
                answer = self._post_until_answered(body, on_failure, abort)
                parts = self._account(batch, answer, outcome)
            pending += reversed(parts)
        if len(outcome.refused) == len(lines) >= WHOLESALE_LINES:
            cause = outcome.refused[0].cause
            raise RailwatchError(f"InfluxDB refused all of {len(lines)} points: {cause}")
        return outcome

    def query(self, influxql: str, params: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """Rows of columns and GROUP BY tags, with `time` in integer nanoseconds.

        `params` are bound to `$name` by the server, so they never become part of the statement.
        A whole float arrives as an int.
        """
        form = {"q": influxql}
        if params:
            form["params"] = msgspec.json.encode(params).decode()
        # Only a chunked answer is exempt from the server's max-row-limit.
        answer = self._http.post("/query", self._place | {"epoch": "ns", "chunked": "true"}, form)
        if answer.status != 200:
            raise self._error(answer, "query")
        try:
            chunks = _CHUNKS.decode_lines(answer.body)
        except msgspec.MsgspecError:
            raise self._error(answer, "query") from None
        rows = []
        for result in (result for chunk in chunks for result in chunk.results or [chunk]):
            if result.error:
                raise self._error(Answer(400, cause=printable(result.error)), "query")
            for series in result.series:
                columns, tags = series.columns, series.tags or {}
                rows += [tags | dict(zip(columns, row, strict=True)) for row in series.values]
        return rows

    def _post_lines(self, body: bytes) -> Answer:
        path, place = self._write_to
        return self._http.post(path, place, body)

    def _post_until_answered(
        self, body: bytes, on_failure: Callable[[str], None], abort: threading.Event | None
    ) -> Answer:
        pause_s = FIRST_PAUSE_S
        while (answer := self._post_lines(body)).is_passing:
            message = str(self._error(answer, "write"))
            on_failure(message)
            if (abort or threading.Event()).wait(max(pause_s, answer.retry_after_s)):
                raise WriteAborted(f"gave up a write: {message}")
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
        return answer

    def _account(
        self, batch: Sequence[str], answer: Answer, outcome: WriteOutcome
    ) -> list[Sequence[str]]:
        """Adds to `outcome` what the answer settles, and returns the parts to send again.

        Sending a stored line again is harmless: it overwrites itself.
        """
        if _is_stored(answer):
            outcome.stored += len(batch)
            return []
        if answer.status not in (400, 413, 422):
            raise self._error(answer, "write")
        if answer.status == 413:
            self._batch_lines = min(self._batch_lines, max(len(batch) // 2, 100))
        elif not _UNPARSABLE.search(answer.cause):
            if _BEYOND_RETENTION.search(answer.cause):
                return _account_for_retention(batch, answer, outcome)
            if _DATABASE_AT_FAULT.search(answer.cause) or not _ABOUT_A_LINE.search(answer.cause):
                raise self._error(answer, "write")
        if len(batch) > 1:
            return _halves(batch)
        outcome.refused.append(RefusedLine(batch[0], answer.cause))
        return []

    def _error(self, answer: Answer, action: str) -> RailwatchError:
        settings = self._settings
        keys = _settings_at_fault(settings, answer)
        advice = f"; check {' and '.join(f'influxdb.{key}' for key in keys)}" if keys else ""
        if answer.status == NO_ANSWER:
            message = f"cannot reach InfluxDB at {settings.url}: {answer.cause}"
        elif answer.status < 400:
            message = f"{settings.url} does not answer as InfluxDB does (HTTP {answer.status})"
        else:
            message = f"InfluxDB at {settings.url} refused a {action}: {answer.cause}"
        passing = answer.is_passing and keys in ([], ["url"])
        return (InfluxUnreachable if passing else RailwatchError)(message + advice)


class _Series(msgspec.Struct):
    columns: list[str]
    tags: dict[str, Any] | None = None
    values: list[list[Any]] = []


class _Result(msgspec.Struct):
    """A chunk of an answer, or one statement's result within it. Either may be an error."""

    results: list["_Result"] = []
    series: list[_Series] = []
    error: str = ""


_CHUNKS = msgspec.json.Decoder(_Result)


def _is_stored(answer: Answer) -> bool:
    # A web page, which many servers give for any path, is a 200 too.
    return 200 <= answer.status < 300 and not answer.body


def _halves(batch: Sequence[str]) -> list[Sequence[str]]:
    return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]


def _account_for_retention(
    batch: Sequence[str], answer: Answer, outcome: WriteOutcome
) -> list[Sequence[str]]:
    """A count of dropped points hides other faults, so it settles only a batch that it covers."""
    counted = _DROPPED.search(answer.cause)
    dropped = int(counted[1]) if counted else 0
    if len(batch) in (1, dropped):
        outcome.beyond_retention += len(batch)
        return []
    oldest_first = sorted(batch, key=lambda line: line.rpartition(" ")[2].zfill(20))
    if 0 < dropped < len(batch):
        return [oldest_first[:dropped], oldest_first[dropped:]]
    return _halves(oldest_first)


def _settings_at_fault(settings: InfluxSettings, answer: Answer) -> list[str]:
    login = ["token"] if settings.token or settings.api == "v2" else ["username", "password"]
    words = answer.cause.lower()
    if answer.status == NO_ANSWER:
        return ["ca_file"] if "certificate" in words else ["url"]
    if answer.status == 401:
        return login
    if answer.status == 403:
        return [login[0], "database"]
    if "retention policy not found" in words:
        return ["retention_policy"]
    if re.search(r"\borg", words):
        return ["org"]
    if re.search(r"(database|bucket).* not found|dbrp|type conflict|column type", words):
        return ["database"]
    if answer.status == 404:
        return ["url", "api"]
    return ["url"] if answer.status < 400 or "https" in words else []
