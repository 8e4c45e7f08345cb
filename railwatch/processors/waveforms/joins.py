"""Joins the chunks of one window. Nothing is ever padded: a 1 ms step would read as a pulse.

Exact stamps place every sample, so the result is the same in any chunking or order.
Jittered stamps only show which chunk follows which, and the chunks join by sample count.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import ceil, floor
from operator import attrgetter

import numpy as np

from railwatch.processors.waveforms.samples import Piece, piece_samples
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S, Chunk

# Stamps written to the microsecond still count as exact.
ROUNDING_NS = 2_000
# Two stamps 2 ms out in opposite directions, plus drift and rounding to the millisecond.
JITTER_NS = 6 * NS_PER_MS

_by_time = attrgetter("time_ns", "length")


def end_ns(chunk: Chunk) -> int:
    return chunk.time_ns + round(chunk.length * NS_PER_S / chunk.sample_rate_hz)


def edge_tolerance_ns(window_ns: int) -> int:
    """How far a jittered window's end may move to meet a chunk's end; its start, twice that."""
    return min(JITTER_NS, window_ns // 16)


def same_format(chunks: Iterable[Chunk]) -> bool:
    return len({(chunk.sample_rate_hz, chunk.channels) for chunk in chunks}) <= 1


def join_exact(chunks: Iterable[Chunk], start_ns: int, stop_ns: int) -> list[Piece] | None:
    """Every sample stamped in [start_ns, stop_ns), or None unless all are there and agree."""
    ordered = sorted(chunks, key=_by_time)
    origin = ordered[0]
    origin_ns, rate_hz, channels = origin.time_ns, origin.sample_rate_hz, origin.channels
    per_ns = rate_hz / NS_PER_S
    slack = ROUNDING_NS * per_ns
    cursor = ceil((start_ns - origin_ns - ROUNDING_NS) * per_ns)
    stop = ceil((stop_ns - origin_ns - ROUNDING_NS) * per_ns)
    pieces: list[Piece] = []
    for chunk in ordered:
        position = (chunk.time_ns - origin_ns) * per_ns
        begin = floor(position + 0.5)
        first, last = cursor - begin, stop - begin
        if (
            first < 0
            or not -slack <= position - begin <= slack
            or chunk.sample_rate_hz != rate_hz
            or chunk.channels != channels
        ):
            return None
        if last > chunk.length:
            last = chunk.length
        if first < last:
            if first and pieces and not _repeats(pieces[-1], chunk, first):
                return None
            pieces.append((chunk, first, last))
            cursor += last - first
    return pieces if pieces and cursor == stop else None


def join_jittered(
    chunks: Sequence[Chunk], start_ns: int, stop_ns: int, snap: bool = True
) -> list[Piece] | None:
    """The chunks end to end, or None where stamps show a real gap. `chunks` is in log order.

    With `snap`, the window's edges move to a chunk's edge nearby, so that jittered neighbours
    skip no sample between them.
    """
    if not same_format(chunks):
        return None
    edges = start_ns, stop_ns, edge_tolerance_ns(stop_ns - start_ns) if snap else 0
    # Log order comes first, because jitter can swap the stamps of very short chunks.
    return _chain(chunks, *edges) or _chain(sorted(chunks, key=_by_time), *edges)


def join_at_last(
    chunks: Sequence[Chunk], start_ns: int, stop_ns: int, jittered: bool
) -> list[Piece] | None:
    """The join of a window that will get no more chunks: its edges get the benefit of doubt."""
    # Its neighbours may have been cut exactly on the grid, so first try the same.
    pieces = join_jittered(chunks, start_ns, stop_ns, snap=False)
    pieces = pieces or join_jittered(chunks, start_ns, stop_ns)
    if not pieces or jittered or shows_jitter(chunks, final=True):
        return pieces
    first_ns, last_ns = pieces[0][0].time_ns, end_ns(pieces[-1][0])
    return join_exact(chunks, max(start_ns, first_ns), min(stop_ns, last_ns))


def shows_jitter(chunks: Sequence[Chunk], final: bool = False) -> bool:
    """Whether two chunks nearly meet in a way that exact stamps can't explain.

    A hole of a few whole samples may be a short chunk still on its way. It counts only
    once the wait is over (`final`), and only if it is too short to have been a chunk.
    """
    if not same_format(chunks):
        return False
    ordered = sorted(chunks, key=_by_time)
    origin = 0
    for index, (before, after) in enumerate(pairwise(ordered), 1):
        step_ns = after.time_ns - end_ns(before)
        if abs(step_ns) > JITTER_NS:
            origin = index
            continue
        # Measured from the first of a run of chunks, so that slow drift adds up.
        per_ns = after.sample_rate_hz / NS_PER_S
        position = (after.time_ns - ordered[origin].time_ns) * per_ns
        if abs(position - round(position)) > ROUNDING_NS * per_ns:
            return True
        step = round(step_ns * per_ns)
        if 0 < -step < after.length and not _repeats((before, 0, before.length), after, -step):
            return True
        if final and 0 < 2 * step < min(chunk.length for chunk in chunks):
            return True
    return False


def _chain(
    chunks: Iterable[Chunk], start_ns: int, stop_ns: int, tolerance_ns: int
) -> list[Piece] | None:
    pieces: list[Piece] = []
    reached_ns = 0
    for chunk in chunks:
        per_ns = chunk.sample_rate_hz / NS_PER_S
        chunk_end_ns = end_ns(chunk)
        first = 0
        if pieces:
            if abs(chunk.time_ns - reached_ns) > JITTER_NS:
                return None
        elif chunk_end_ns <= start_ns + tolerance_ns:
            continue
        elif chunk.time_ns > start_ns + 2 * tolerance_ns:
            return None
        elif chunk.time_ns < start_ns - 2 * tolerance_ns:
            first = int((start_ns - chunk.time_ns) * per_ns)
        last = chunk.length
        if chunk_end_ns > stop_ns + tolerance_ns:
            last = max(first, ceil((stop_ns - chunk.time_ns) * per_ns))
        pieces.append((chunk, first, last))
        reached_ns = chunk_end_ns
        if reached_ns >= stop_ns - tolerance_ns:
            return pieces
    return None


def _repeats(piece: Piece, chunk: Chunk, overlap: int) -> bool:
    """Whether the samples of `chunk` just before `overlap` are those that end `piece`."""
    earlier, _, last = piece
    count = min(overlap, last)
    seen = piece_samples((earlier, last - count, last))
    again = piece_samples((chunk, overlap - count, overlap))
    # A chunk cut anew may have been packed with another scale.
    step = max(map(abs, [*(earlier.scales or ()), *(chunk.scales or ()), 0.0]))
    return bool(np.allclose(seen, again, atol=step))
