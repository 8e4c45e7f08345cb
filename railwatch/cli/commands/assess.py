"""`railwatch assess`."""

from pathlib import Path
from typing import Annotated

import typer

from railwatch.cli.file_options import DateOrder, Decimal, Encoding, Timezone
from railwatch.cli.file_runs import FileRun, Progress
from railwatch.cli.options import Config, Json, Report
from railwatch.cli.output import note


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Tables with time, vehicle and a column for each index, "
            "or with time, vehicle, index and value."
        ),
    ],
    profile: Annotated[
        Path | None, typer.Option(help="For every vehicle. Default: the settings', or traction.")
    ] = None,
    report: Report = None,
    config: Config = None,
    as_json: Json = False,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    timezone: Timezone = None,
) -> None:
    """Assess vehicles' health from tables of readings."""
    from railwatch.cli.assessment_views import print_assessment, printed_as_json
    from railwatch.connectors.profiles import load_assessors
    from railwatch.connectors.settings_file import load_settings
    from railwatch.connectors.tables.options import TextOptions
    from railwatch.replay.assess_files import FileAssessment, assess_file
    from railwatch.replay.assess_files_summary import VehicleSummary, summarise

    settings = load_settings(config).health
    if profile:
        settings = settings.model_copy(update={"profile": profile, "rules": ()})
    assessors = load_assessors(settings)
    options = TextOptions(encoding, decimal, date_order, timezone)
    summaries: dict[Path, list[VehicleSummary]] = {}
    page = None
    if report:
        from railwatch.report.assessment import AssessmentReport

        page = AssessmentReport(name_files=len(files) > 1)

    def assess(path: Path, reading: Progress, working: Progress) -> FileAssessment:
        result = assess_file(path, assessors, options, reading)
        windows = result.windows(working, ideal_indexes=page is not None)
        if as_json:
            windows = printed_as_json(str(path), windows)
        summaries[path] = summarise(page.follow(windows) if page else windows)
        return result

    run = FileRun(files)
    for result in run.each(assess):
        vehicles = summaries.pop(result.path)
        if page:
            page.add(result, vehicles)
        if not as_json:
            print_assessment(result, vehicles)
    if report and page and page.entries:
        page.write(report, run.failures)
        note(f"wrote {report}")
    run.finish()
