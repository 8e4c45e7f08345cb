"""Unpacks pieces of chunks into the arrays that models read."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import exact_kernel
from railwatch.schemas.stream import Chunk

# A chunk, with the first sample taken from it and the one after the last.
Piece = tuple[Chunk, int, int]


def piece_samples(piece: Piece) -> NDArray[np.float32]:
    """All channels of one piece, shaped (channels, samples)."""
    chunk, first, last = piece
    dtype = "<f4" if chunk.scales is None else "<i2"
    samples = np.frombuffer(b"".join(chunk.data), dtype).reshape(-1, chunk.length)[:, first:last]
    if chunk.scales is None:
        return samples
    return samples * np.array(chunk.scales, np.float32)[:, None]


def window_samples(
    windows: Sequence[Sequence[Piece]], selected: Sequence[int]
) -> NDArray[np.float32]:
    """Equally long windows, shaped (windows, selected channels, samples)."""
    data: list[bytes] = []
    scales: list[float] = []
    for pieces in windows:
        for channel in selected:
            for chunk, first, last in pieces:
                if chunk.scales is None:
                    return _float_samples(windows, selected)
                # Slicing a whole bytes object does not copy it.
                data.append(chunk.data[channel][2 * first : 2 * last])
                scales.append(chunk.scales[channel])
    packed = np.frombuffer(b"".join(data), "<i2")
    sizes = np.fromiter(map(len, data), np.int64, len(data))
    samples = _scaled(packed, sizes, np.array(scales, np.float32))
    return samples.reshape(len(windows), len(selected), -1)


def _float_samples(
    windows: Sequence[Sequence[Piece]], selected: Sequence[int]
) -> NDArray[np.float32]:
    data = [
        chunk.data[channel][4 * first : 4 * last]
        if chunk.scales is None
        else piece_samples((chunk, first, last))[channel].tobytes()
        for pieces in windows
        for channel in selected
        for chunk, first, last in pieces
    ]
    samples = np.frombuffer(bytearray().join(data), "<f4")
    return samples.reshape(len(windows), len(selected), -1)


@exact_kernel
def _scaled(
    packed: NDArray[np.int16], sizes_bytes: NDArray[np.int64], scales: NDArray[np.float32]
) -> NDArray[np.float32]:
    samples = np.empty(packed.size, np.float32)
    start = 0
    for piece in range(scales.size):
        end = start + sizes_bytes[piece] // 2
        source, target, scale = packed[start:end], samples[start:end], scales[piece]
        for index in range(source.size):
            target[index] = np.float32(source[index]) * scale
        start = end
    return samples
