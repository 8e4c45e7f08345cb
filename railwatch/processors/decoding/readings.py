"""Reading messages to columns."""

import struct
from collections.abc import Iterator, Sequence
from itertools import chain, compress, starmap
from math import nan
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from railwatch.processors.decoding.payloads import (
    QuickParser,
    check_size,
    converted,
    is_plain_name,
    parse_document,
    widened,
    wrong_key,
)
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.message_limits import (
    MAX_NAME_LENGTH,
    MAX_READING,
    Refusal,
    check_name,
)
from railwatch.schemas.messages import ReadingMessage
from railwatch.schemas.stream import NS_PER_MS, ReadingBatch, Record, Rejected
from railwatch.schemas.times import EARLIEST_NS, LATEST_NS, MAX_AHEAD_NS, check_time, parse_time

MAX_UNKNOWN_CODES = 100


class _LooseReading(ReadingMessage, gc=False):
    values: dict[str, Any]  # under a code that we don't know, anything goes


class _Faults(dict[int, tuple[str, str]]):
    """The first fault of each row. A kept exception would keep its frames' payloads alive."""

    def note(self, row: int, refusal: Refusal) -> None:
        self.setdefault(row, (refusal.cause, refusal.detail))


class ReadingDecoder:
    """Decodes readings into one column for each of `codes`."""

    def __init__(self, codes: Sequence[str]) -> None:
        self.codes = tuple(codes)
        self.unknown_codes: set[str] = set()  # the first hundred seen
        self._known = frozenset(codes)
        self._rows_are_wider = False  # by the unknown codes that the parser has learned
        fields = {f"index_{column}": code for column, code in enumerate(codes)}
        columns: list[Any] = [(field, float | None, nan) for field in fields]
        try:
            self._row: Any = msgspec.defstruct("Values", columns, rename=fields, gc=False)
        except ValueError as error:
            raise RailwatchError(f"a profile has an index code that is unfit: {error}") from None
        self._pack_row = struct.Struct(f"{len(codes)}d").pack
        self._parser = QuickParser(ReadingMessage, values=widened(self._row, ()))

    def decode(
        self, records: Sequence[Record], check_key: bool
    ) -> tuple[ReadingBatch, list[Rejected]]:
        """With `check_key`, a record must be keyed by its vehicle."""
        faults = _Faults()
        messages = list(self._parser.parse(records))
        for row in () if all(messages) else [r for r, got in enumerate(messages) if not got]:
            try:
                messages[row] = self._parse_slowly(records[row].value)
            except Refusal as refusal:
                faults.note(row, refusal)
                messages[row] = ReadingMessage("", 0, self._row())

        vehicles = [message.vehicle for message in messages]
        drives = [message.drive or "" for message in messages]
        _check_names(vehicles, "vehicle", set(vehicles), faults)
        _check_names(drives, "drive", set(drives) - {""}, faults)
        times_ns = _times_ns([message.time for message in messages], records, faults)
        values = self._values([message.values for message in messages], faults)
        if check_key and [record.key for record in records] != list(map(str.encode, vehicles)):
            for row, record in enumerate(records):
                if record.key != vehicles[row].encode():
                    faults.note(row, wrong_key(record, vehicles[row]))

        offsets = _offsets(records)
        if faults:
            good = np.ones(len(records), bool)
            good[list(faults)] = False
            offsets, times_ns, values = offsets[good], times_ns[good], values[good]
            vehicles, drives = list(compress(vehicles, good)), list(compress(drives, good))
        rejected = [Rejected(records[row].offset, *fault) for row, fault in sorted(faults.items())]
        return ReadingBatch(offsets, vehicles, drives, times_ns, self.codes, values), rejected

    def _parse_slowly(self, payload: bytes | None) -> ReadingMessage:
        document = parse_document(check_size(payload))
        message = converted(document, _LooseReading)
        self._parser.learn(document)
        room = MAX_UNKNOWN_CODES - len(self.unknown_codes)
        if room and (new := message.values.keys() - self._known - self.unknown_codes):
            self.unknown_codes.update(code[:MAX_NAME_LENGTH] for code in sorted(new)[:room])
            if any(map(is_plain_name, new)):
                plain = set(filter(is_plain_name, self.unknown_codes)) - self._known
                self._parser.retype(values=widened(self._row, plain))
                self._rows_are_wider = True
        message.values = converted(message.values, self._row)
        return message

    def _values(self, rows: list[Any], faults: _Faults) -> np.ndarray:
        width = len(self.codes)

        def cells() -> Iterator[tuple[Any, ...]]:
            whole = map(astuple, rows)
            return map(itemgetter(slice(width)), whole) if self._rows_are_wider else whole

        try:
            values = np.frombuffer(bytearray().join(starmap(self._pack_row, cells())))
        except struct.error:  # a null, which NumPy turns into NaN at half the speed
            values = np.fromiter(chain.from_iterable(cells()), np.float64, len(rows) * width)
        values = values.reshape(len(rows), width)
        if values.min(initial=0) >= -MAX_READING and values.max(initial=0) <= MAX_READING:
            return values  # with no NaN either, which would have failed the comparison
        peaks = np.fmax.reduce(np.abs(values), axis=1, initial=-1.0)  # fmax skips NaN
        for row in np.flatnonzero((peaks < 0) | (peaks > MAX_READING)).tolist():
            if peaks[row] < 0:
                detail = f"no value of a known index, such as {', '.join(self.codes[:3])}"
                faults.note(row, Refusal("no_known_index", detail))
            else:
                code = self.codes[np.nanargmax(np.abs(values[row]))]
                faults.note(row, Refusal("bad_value", f"{code} is beyond ±{MAX_READING:g}"))
        return values


def _offsets(records: Sequence[Record]) -> np.ndarray:
    if records and records[-1].offset - records[0].offset == len(records) - 1:
        return np.arange(records[0].offset, records[-1].offset + 1)
    return np.array([record.offset for record in records], np.int64)


def _check_names(names: list[str], role: str, distinct: set[str], faults: _Faults) -> None:
    bad = {}
    for name in distinct:
        try:
            check_name(name, role)
        except Refusal as refusal:
            bad[name] = Refusal(refusal.cause, refusal.detail)
    if bad:
        for row, name in enumerate(names):
            if name in bad:
                faults.note(row, bad[name])


def _times_ns(times: list[Any], records: Sequence[Record], faults: _Faults) -> np.ndarray:
    all_numbers = set(map(type, times)) == {int}
    for row in () if all_numbers else [r for r, time in enumerate(times) if type(time) is not int]:
        try:
            times[row] = parse_time(times[row])
        except Refusal as refusal:
            faults.note(row, refusal)
            times[row] = 0
    try:
        times_ns = np.fromiter(times, np.int64, len(times))
    except OverflowError:
        times_ns = np.array([min(max(time, 0), LATEST_NS + 1) for time in times], np.int64)
    stamps_ms = np.fromiter([one.timestamp or 0 for one in records], np.int64, len(records))
    # A sieve only: `check_time` has the last word.
    doubtful = (times_ns < EARLIEST_NS) | (times_ns > LATEST_NS)
    doubtful |= (times_ns - MAX_AHEAD_NS) // NS_PER_MS >= stamps_ms
    for row in np.flatnonzero(doubtful).tolist():
        try:
            check_time(times[row], records[row].timestamp)
        except Refusal as refusal:
            faults.note(row, refusal)
    return times_ns
