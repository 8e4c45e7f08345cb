"""A bounded set of time spans."""

from bisect import bisect_left, bisect_right

MAX_SPANS = 256


def add_span(edges: list[int], start: int, end: int) -> None:
    """Merge [start, end) into `edges`, a sorted list of alternating starts and ends.

    Past MAX_SPANS, the earliest span is forgotten.

    >>> edges = [0, 10, 20, 30]
    >>> add_span(edges, 10, 20)
    >>> edges
    [0, 30]
    """
    if edges and edges[-1] == start:
        edges[-1] = end
        return
    low, high = bisect_left(edges, start), bisect_right(edges, end)
    edges[low:high] = [start] * (low % 2 == 0) + [end] * (high % 2 == 0)
    del edges[: -2 * MAX_SPANS]


def covers(edges: list[int], start: int, end: int) -> bool:
    position = bisect_right(edges, start)
    return position % 2 == 1 and end <= edges[position]
