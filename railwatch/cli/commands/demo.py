"""`railwatch demo`."""

from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.output import plain, print_table, progress


def command(
    report: Annotated[Path, typer.Option(help="Where to write the HTML report.")] = Path(
        "build/demo/report.html"
    ),
) -> None:
    """Run a simulated fleet through the pipeline, with no server, and write a report."""
    from railwatch.replay.demo import run_demo
    from railwatch.report.demo import SIMULATED, write_demo_report

    with progress("Diagnosing and assessing a simulated fleet") as advance:
        entries = write_demo_report(report, run_demo(advance))
    rows = []
    for entry in entries:
        rows.append((entry.name, entry.priority.text, entry.action))
        rows += [("", "", f"- {reason}") for reason in entry.reasons]
    print_table(["Vehicle", "Priority", "What to do, and why"], rows, "Fleet, worst first")
    print(SIMULATED)
    print(plain(f"Report: {report.absolute()}"))
    print("\nTo try the commands on files:")
    print("  railwatch simulate --files samples")
    print("  railwatch assess samples/fleet.csv --report fleet.html")
    print("  railwatch diagnose samples/recordings/*.wav --report faults.html")
