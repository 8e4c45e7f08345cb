"""Draws build/bench.json as docs/images/performance.svg."""

import json
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

JOBS = {"waveforms": "Waveform windows", "readings": "Readings"}
SYSTEMS = {
    "railwatch": "railwatch",
    "bytewax": "Bytewax",
    "quixstreams": "Quix Streams",
    "idiomatic_faust": "Idiomatic Faust",
}


def main():
    rows = json.loads(Path("build/bench.json").read_text())
    rates = {(row["job"], row["system"]): row["per_cpu_s"] for row in rows}
    figure = Figure(figsize=(8, 2), layout="constrained")
    for axes, (job, title) in zip(figure.subplots(1, 2, sharey=True), JOBS.items(), strict=True):
        values = [rates[job, system] for system in SYSTEMS]
        bars = axes.barh(list(SYSTEMS.values()), values, color=["#1f5fa8"] + ["#9aa5b1"] * 3)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set(title=f"{title} per CPU-second", xticks=[], xlim=(0, 1.25 * max(values)))
        axes.set_ylim(3.6, -0.6)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "railwatch"}):
        figure.savefig("docs/images/performance.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
