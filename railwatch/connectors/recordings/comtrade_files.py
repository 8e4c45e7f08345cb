"""COMTRADE recordings (IEEE C37.111): a .cfg with its .dat, or one .cff.

The `comtrade` library decodes the data a block at a time, under a configuration that declares
just that block. Given a whole file it would fill a short one with zeros, hide the recorder's
own time stamps, and hold many times the file's size in memory.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import comtrade
import numpy as np

from railwatch.connectors.recordings.recording import Recording, Spool, Stretch, channel_names
from railwatch.connectors.recordings.timing import find_holes, find_stretches, placed
from railwatch.connectors.tables.options import ENCODING_ADVICE, UNDECODED, TextOptions
from railwatch.schemas.errors import RailwatchError

MAX_CFG_BYTES = 4 << 20
BLOCK_BYTES = 2 << 20
SAME_RATE = 0.005  # recorders that track the mains declare many rates this close

_SAMPLE_BYTES = {"BINARY": 2, "BINARY32": 4, "FLOAT32": 4}
_SECTION = re.compile(rb"-{3} *file type: *([a-z]+)[^\n]*\n", re.IGNORECASE)
_START_TIME = re.compile(r"(?m)^ *\d+[/.-]\d+[/.-]\d+ *, *\d+:\d+:\d+\.?(\d*)")
_FAULTS = (ValueError, IndexError, TypeError, OverflowError, comtrade.ComtradeError)


def read_comtrade(
    path: Path,
    dat_path: Path | None,
    sample_rate_hz: float | None,
    options: TextOptions,
    progress: Callable[[float, float], None] | None,
) -> Recording:
    with path.open("rb") as file:
        head, data_offset = file.read(MAX_CFG_BYTES), 0
    if path.suffix.lower() == ".cff":
        head, data_offset = _cff_sections(head)
        dat_path = path
    lines, cfg = _configuration(head.decode(options.codec, errors="replace"))
    if dat_path is None:
        raise RailwatchError(f"its data file {path.with_suffix('.dat').name} is missing")
    declared, found = cfg.sample_rates[-1][1], 0
    samples, times = Spool(cfg.analog_count), Spool(1, np.float64)
    with dat_path.open("rb") as file:
        file.seek(data_offset)
        for data, count in _blocks(file, cfg):
            found += count
            if (count := min(count, declared - samples.length)) <= 0:
                continue
            block = _decode(lines, cfg, data, count, samples.length)
            samples.append(np.column_stack(block.analog))
            times.append(block.time)
            if progress:
                progress(samples.length, declared)
    if samples.length < declared:
        raise RailwatchError(
            f"the data is cut short: it has {samples.length:,} of the {declared:,} samples declared"
        )
    names = channel_names([channel.name for channel in cfg.analog_channels])
    notes = []
    if any(UNDECODED in name for name in names):
        notes.append(f"a channel's name is not readable text; {ENCODING_ADVICE}")
    if found > declared + 1:  # recorders that count from 0 declare one too few
        notes.append(f"{found - declared:,} rows after the {declared:,} declared are left out")
    return Recording(
        path=path,
        channels=names,
        units=tuple(channel.uu for channel in cfg.analog_channels),
        columns=tuple(range(cfg.analog_count)),
        rows=samples.rows,
        stretches=_stretches(cfg, times, sample_rate_hz),
        line_frequency_hz=cfg.frequency if 0 < cfg.frequency < math.inf else None,
        notes=tuple(notes),
    )


def _cff_sections(head: bytes) -> tuple[bytes, int]:
    """A combined file's configuration, and where its data starts."""
    marks = {mark[1].upper(): mark for mark in reversed(list(_SECTION.finditer(head)))}
    if not {b"CFG", b"DAT"} <= marks.keys():
        raise RailwatchError("not a COMTRADE .cff file: it lacks its CFG or its DAT section")
    return _SECTION.split(head[marks[b"CFG"].end() :])[0], marks[b"DAT"].end()


def _configuration(text: str) -> tuple[list[str], comtrade.Cfg]:
    """The configuration, without the parts that we don't use and recorders often get wrong."""
    # Of a date and time, only the count of decimals matters: it sets the unit of the stamps.
    text = _START_TIME.sub(lambda time: f",0:00:00.{time[1] or 0}", text)
    # Read as revision 1991, a binary sample of -1 would be taken for a missing one.
    lines = [",,1999", *[line for line in re.split("[\r\n]+", text) if line.strip()][1:]]
    cfg = comtrade.Cfg(ignore_warnings=True)
    try:
        if sum(map(int, re.findall(r"\d+", lines[1])[1:])) > len(lines):
            raise ValueError("it declares more channels than it has lines")
        cfg.read("\n".join(lines))
        if not cfg.sample_rates:
            raise ValueError("it declares no samples")
    except _FAULTS as error:
        raise RailwatchError(f"not a valid COMTRADE configuration: {error}") from None
    if cfg.ft.upper() not in ("ASCII", *_SAMPLE_BYTES):
        raise RailwatchError(f"{cfg.ft!r} is not a COMTRADE data format")
    if cfg.analog_count < 1:
        raise RailwatchError("the recording has no analogue channels")
    return lines, cfg


def _blocks(file: BinaryIO, cfg: comtrade.Cfg) -> Iterator[tuple[bytes | list[str], int]]:
    """Whole rows of data, and their number."""
    if cfg.ft.upper() != "ASCII":
        row_bytes = 8 + cfg.analog_count * _SAMPLE_BYTES[cfg.ft.upper()]
        row_bytes += 2 * math.ceil(cfg.status_count / 16)
        while data := file.read(row_bytes * (1 + BLOCK_BYTES // row_bytes)):
            # Each row starts with its number. Rows of another size would decode to noise.
            numbers = np.ndarray(len(data) // row_bytes, "<u4", data, strides=row_bytes)
            if len(numbers) > 2 and np.median(np.diff(numbers[:100])) > 1:
                raise RailwatchError(
                    f"the data does not fit its configuration, which gives {row_bytes} bytes a row"
                )
            yield data, len(data) // row_bytes
        return
    while data := file.read(BLOCK_BYTES) + file.readline():
        text = data.translate(None, b" \t\x1a\0").decode("utf-8-sig", errors="replace")
        if ",," in text or ",\r" in text or ",\n" in text:
            text = re.sub(r",(?=[,\r\n])", ",nan", text)
        if rows := text.split():
            yield rows, len(rows)


def _decode(
    lines: list[str], cfg: comtrade.Cfg, data: bytes | list[str], count: int, done: int
) -> comtrade.Comtrade:
    rates_at = 3 + cfg.analog_count + cfg.status_count
    described = lines[:rates_at]
    if isinstance(data, list):  # in text, the status channels can be left unread
        analog = f"{cfg.analog_count},{cfg.analog_count}A,0D"
        described = [lines[0], analog, *lines[2 : 2 + cfg.analog_count], "0"]
        if data[count - 1].count(",") < 1 + cfg.analog_count + cfg.status_count:
            raise RailwatchError(f"the data is cut short in sample {done + count:,}")
    # With no rate declared, the library returns the stamps, and NaN for a missing one.
    block_lines = [*described, "0", f"nan,{count}", *lines[rates_at + 1 + cfg.nrates :]]
    block = comtrade.Comtrade(
        ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True
    )
    try:
        block.read("\n".join(block_lines), data)
    except _FAULTS as error:
        raise RailwatchError(
            f"the data does not fit its configuration in samples {done + 1:,} to "
            f"{done + count:,}: {error}"
        ) from None
    return block


def _stretches(cfg: comtrade.Cfg, times: Spool, given_hz: float | None) -> tuple[Stretch, ...]:
    if cfg.timestamp_critical or not all(0 < rate < math.inf for rate, _ in cfg.sample_rates):
        if stretches := find_stretches(times):
            return stretches
        stated_hz = cfg.sample_rates[0][0]
        if rate := given_hz or (0 < stated_hz < math.inf and stated_hz):
            return (Stretch(0, times.length, 0.0, rate),)
        raise RailwatchError(
            "it states no sample rate, and its time stamps have no steady step; give --sample-rate"
        )
    declared = _declared_stretches(cfg)
    pieces = [piece for stretch in declared for piece in _split_at_holes(stretch, times)]
    return placed(pieces, times) if len(pieces) > len(declared) else tuple(declared)


def _declared_stretches(cfg: comtrade.Cfg) -> list[Stretch]:
    stretches: list[Stretch] = []
    for rate, stop in cfg.sample_rates:
        last = stretches[-1] if stretches else Stretch(0, 0, 0.0, rate)
        if stop < last.stop:
            raise RailwatchError("its sample rates do not end at rising sample numbers")
        if stretches and math.isclose(rate, last.sample_rate_hz, rel_tol=SAME_RATE):
            duration_s = last.end_s - last.start_s + (stop - last.stop) / rate
            mean_hz = round((stop - last.start) / duration_s, 6)
            stretches[-1] = replace(last, stop=stop, sample_rate_hz=mean_hz)
        elif stop > last.stop:
            stretches.append(Stretch(last.stop, stop, last.end_s, rate))
    if not stretches:
        raise RailwatchError("the recording has no samples")
    return stretches


def _split_at_holes(stretch: Stretch, times: Spool) -> list[Stretch]:
    """Some recorders join separate captures under one rate, and only the stamps show it."""
    step = 1 / stretch.sample_rate_hz
    holes = find_holes(times, stretch.start, stretch.stop, step, 0.5 * step)
    # Beside a declared rate the stamps are optional, and may be blank, coarse or meaningless.
    if holes is None or len(holes) > 0.05 * (stretch.stop - stretch.start):
        return [stretch]
    edges = pairwise([stretch.start, *holes, stretch.stop])
    return [replace(stretch, start=start, stop=stop) for start, stop in edges]
