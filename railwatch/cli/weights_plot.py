"""The chart of `railwatch weights`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from railwatch.cli.output import plain
from railwatch.processors.health.weights import WeightRow

METHODS = (
    ("ahp", "AHP", "#56b4e9"),
    ("entropy", "entropy", "#e69f00"),
    ("grey", "grey correlation", "#999999"),
    ("combined", "combined", "#003f6b"),
)


def draw_weights(rows: Sequence[WeightRow], path: Path) -> None:
    """A group of bars for each index, with a line between components."""
    height = min(1.5 + 0.42 * len(rows), 200)
    figure = Figure(figsize=(9, height), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(rows))
    for number, (field, label, colour) in enumerate(METHODS):
        weights = [getattr(row, field) or 0 for row in rows]
        if any(weights):
            axes.barh(places + 0.2 * number - 0.3, weights, 0.2, label=label, color=colour)
    labels = [plain(f"{row.code} {row.name}".strip()[:50]) for row in rows]
    axes.set_yticks(places, labels, parse_math=False)
    for place, row in enumerate(rows):
        if place == 0 or row.component != rows[place - 1].component:
            axes.axhline(place - 0.5, color="#cccccc", linewidth=0.8)
            axes.text(
                1.01,
                place,
                plain(row.component[:30]),
                transform=axes.get_yaxis_transform(),
                va="center",
                weight="bold",
                parse_math=False,
            )
    axes.set(xlabel="weight within the component", ylim=(len(rows) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(METHODS), frameon=False)
    figure.savefig(path)
