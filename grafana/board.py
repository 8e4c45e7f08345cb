"""What every dashboard has: its selectors, the links to the others, and episodes."""

from collections.abc import Sequence
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from grafana.influxql import FAULT_TAGS, open_episodes, tag_values
from grafana.panels import DATASOURCE, SEVERITIES, Query, age, coloured, link, rows, sort_by
from railwatch.connectors.grafana_files import DATASOURCE_UID
from railwatch.schemas.results import LIVE_RUN

TAG = "railwatch"
HEARD = '"seen", "provisional"'


def choice(tag: str, measurements: str, where: str = "") -> dashboard.QueryVariable:
    """A variable that offers a tag's values."""
    query = tag_values(tag, measurements, where)
    return (
        dashboard.QueryVariable(tag)
        .label(tag.capitalize())
        .datasource(DATASOURCE)
        .query(query)
        .definition(query)
        .refresh(model.VariableRefresh.ON_DASHBOARD_LOAD)
        .sort(model.VariableSort.NATURAL_ASC)
    )


def any_of(tag: str, measurements: str, where: str) -> dashboard.QueryVariable:
    """As `choice`, with all chosen at first."""
    everything = model.VariableOption(text="All", value="$__all")
    return choice(tag, measurements, where).multi(True).include_all(True).current(everything)


def board(
    name: str, title: str, since: str, variables: Sequence[Any], panels: Sequence[Any]
) -> dashboard.Dashboard:
    built = (
        dashboard.Dashboard(f"Railwatch: {title}")
        .uid(f"railwatch-{name}")
        .tags([TAG])
        .time(since, "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(
            dashboard.DashboardLink("Railwatch")
            .type(model.DashboardLinkType.DASHBOARDS)
            .tags([TAG])
            .include_vars(True)
        )
        .with_variable(
            dashboard.DatasourceVariable("datasource")
            .label("Data source")
            .type("influxdb")
            .current(model.VariableOption(text=DATASOURCE_UID, value=DATASOURCE_UID))
        )
        .with_variable(
            choice("run", f'{HEARD}, "worker"').current(
                model.VariableOption(text=LIVE_RUN, value=LIVE_RUN)
            )
        )
    )
    for variable in variables:
        built.with_variable(variable)
    for panel_id, panel in enumerate(panels, 1):
        built.with_panel(panel.id(panel_id))
    return built


def episode_marks(where: str) -> dashboard.AnnotationQuery:
    influxql = f'SELECT "fault", "state", "evidence" FROM "episode" WHERE {where} AND $timeFilter'
    columns = {"titleColumn": "fault", "tagsColumn": "state", "textColumn": "evidence"}
    return (
        dashboard.AnnotationQuery()
        .name("Episodes")
        .datasource(DATASOURCE)
        .enable(True)
        .icon_color("red")
        .target(Query(influxql, fromAnnotations=True, **columns))
    )


def vehicle_links() -> list[model.DashboardLink]:
    boards = {"Health": "vehicle", "Inverters": "inverter"}
    return [link(title, name, vehicle="vehicle") for title, name in boards.items()]


def open_episodes_table(where: str, height: int = 8) -> Any:
    columns = '"open_severity", "started_ns" * 0.000001 AS "started", "muted", "action", '
    columns += '"evidence", "episode"'
    excerpt = link("Waveform excerpt", "inverter", vehicle="vehicle", id="episode")
    return rows(
        "Open episodes",
        "Faults that have not cleared, whenever they began. A silence closes none.",
        [f"{open_episodes(columns, where)} GROUP BY {FAULT_TAGS}"],
        [sort_by("started"), sort_by("open_severity")],
        {
            "vehicle": {"displayName": "Vehicle", "links": vehicle_links(), "custom.width": 130},
            "unit": {"displayName": "Unit", "custom.width": 100},
            "fault": {"displayName": "Fault", "custom.width": 150},
            "open_severity": coloured("Severity", SEVERITIES),
            "started": {**age("Began"), "custom.width": 130},
            "action": {"displayName": "Action", "custom.inspect": True},
            "evidence": {"displayName": "Evidence", "custom.inspect": True},
            "muted": {"displayName": "Muted", "custom.width": 90},
            "episode": {"displayName": "Episode", "links": [excerpt], "custom.width": 170},
        },
        height=height,
    )
