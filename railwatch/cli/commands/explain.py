"""`railwatch explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, plain, print_json, print_table

if TYPE_CHECKING:
    from railwatch.connectors.influx import Influx
    from railwatch.report.charts import Chart
    from railwatch.schemas.episodes import Episode
    from railwatch.schemas.settings import Settings


def command(
    episode_id: Annotated[
        str, typer.Argument(metavar="ID", help="From an alert, or from `railwatch status`.")
    ],
    run: Annotated[str, typer.Option(help="The run to read.")] = "live",
    report: Annotated[
        Path | None, typer.Option(help="Where to write the report. Default: episode-ID.html.")
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Say what happened in an episode and what to do, and draw its evidence. Needs no Kafka."""
    from urllib.parse import quote

    from railwatch.connectors.influx import Influx
    from railwatch.connectors.queries import fetch_episode
    from railwatch.connectors.settings_file import load_settings
    from railwatch.report import episodes

    settings = load_settings(config)
    with Influx(settings.influxdb) as influx:
        transitions = fetch_episode(influx, episode_id, run)
        charts = _charts(influx, transitions, run, settings)
    if as_json:
        print_json(transitions)
    else:
        print(plain(episodes.episode_title(transitions[-1])))
        facts = episodes.episode_facts(transitions) | {"Action": transitions[-1].action}
        for name, value in facts.items():
            print(plain(f"  {name:<9} {value}"))
        header, *rows = episodes.transition_rows(transitions)
        print_table(header, rows)
    report = report or Path(f"episode-{quote(episode_id, safe='')}.html")
    episodes.write_episode_report(report, transitions, charts, run)
    note(f"wrote {report}")


def _charts(
    influx: "Influx", transitions: "list[Episode]", run: str, settings: "Settings"
) -> "list[Chart]":
    """Names, limits and nominal values are not stored, so they come from the settings."""
    from railwatch.connectors.profiles import load_profile
    from railwatch.connectors.queries_episodes import health_around, windows_around
    from railwatch.report.episodes import health_charts, waveform_charts

    episode, health, diagnosis = transitions[0], settings.health, settings.diagnosis
    if episode.kind == "health":
        profiles = (rule.profile for rule in health.rules if rule.matches(episode.vehicle))
        profile = load_profile(next(profiles, health.profile))
        return health_charts(episode, health_around(influx, transitions, run), profile)
    rules = (rule for rule in diagnosis.rules if rule.matches(episode.vehicle, episode.unit))
    unit = diagnosis.resolved(next(rules, None))
    return waveform_charts(transitions, windows_around(influx, transitions, run), unit)
