"""The kinds of panel that the dashboards use, in one style."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.cog import builder, variants
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as model

from railwatch.connectors.points import ABSENT, LEVEL_NUMBERS, SEVERITY_NUMBERS

DATASOURCE = styles.DataSourceRef(type_val="influxdb", uid="${datasource}")
GREY = "#8e8e8e"
LEVEL_COLOURS = ("green", "light-green", "yellow", "orange", "red")

Panel = TypeVar("Panel", bound=Any)
Column = Mapping[str, Any]  # field properties, by Grafana's own names


class Query(variants.Dataquery, builder.Builder[variants.Dataquery]):
    """A raw InfluxQL query, for which the SDK has no builder."""

    def __init__(self, influxql: str, alias: str = "", **extra: object) -> None:
        self.target = {"refId": "A", "rawQuery": True, "query": influxql} | extra
        self.target |= (
            {"resultFormat": "time_series", "alias": alias} if alias else {"resultFormat": "table"}
        )

    def build(self) -> Self:
        return self

    def to_json(self) -> dict[str, object]:
        return self.target


def words(meanings: Mapping[Any, tuple[str, str]]) -> list[model.ValueMapping]:
    """Shows each value as a word in a colour."""
    results = {
        str(value): model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (value, (text, colour)) in enumerate(meanings.items())
    }
    return [model.ValueMap(results)]


LEVELS = {0: ("unknown", "light-blue")} | {
    number: (level, LEVEL_COLOURS[number - 1]) for level, number in LEVEL_NUMBERS.items()
}
SEVERITIES = {
    0: ("none", "transparent"),
    SEVERITY_NUMBERS["warning"]: ("warning", "orange"),
    SEVERITY_NUMBERS["critical"]: ("critical", "red"),
}
BLANK = {ABSENT: ("–", "transparent")}


def coloured(title: str, meanings: Mapping[Any, tuple[str, str]]) -> Column:
    return {
        "displayName": title,
        "mappings": words(meanings),
        "custom.cellOptions": {"type": "color-background", "mode": "basic", "applyToRow": False},
        "custom.width": 130,
    }


def figure(title: str, decimals: int) -> Column:
    return {"displayName": title, "decimals": decimals, "mappings": words(BLANK)}


def age(title: str) -> Column:
    return {"displayName": title, "unit": "dateTimeFromNow"}


def link(title: str, board: str, **fields: str) -> model.DashboardLink:
    """A link from a table's row, that sets the board's variables from the row's fields."""
    chosen = "".join(
        f'&var-{variable}=${{__data.fields["{field}"]:percentencode}}'
        for variable, field in fields.items()
    )
    kept = "${datasource:queryparam}&${run:queryparam}&${__url_time_range}"
    return model.DashboardLink(title=title, url=f"/d/railwatch-{board}?{kept}{chosen}")


def transform(name: str, **options: object) -> model.DataTransformerConfig:
    return model.DataTransformerConfig(id_val=name, options=options)


def sort_by(field: str, descending: bool = True) -> model.DataTransformerConfig:
    return transform("sortBy", sort=[{"field": field, "desc": descending}])


def group_by(keys: Sequence[str], reducers: Mapping[str, str]) -> model.DataTransformerConfig:
    """Grafana names each reduced column `field (reducer)`."""
    fields: dict[str, object] = {key: {"operation": "groupby", "aggregations": []} for key in keys}
    for field, reducer in reducers.items():
        fields[field] = {"operation": "aggregate", "aggregations": [reducer]}
    return transform("groupBy", fields=fields)


def newest(keys: Sequence[str], fields: Sequence[str]) -> list[model.DataTransformerConfig]:
    """Keeps a provisional row only where it is newer than the final one.

    InfluxQL can't compare two measurements. It lists `provisional` after `health`, and the sort
    is stable, so the final row wins a tie.
    """
    return [sort_by("Time"), group_by(keys, dict.fromkeys(fields, "first"))]


def fixed(colour: str) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(colour)


def placed(
    panel: Panel, title: str, description: str, queries: Sequence[Query], width: int, height: int
) -> Panel:
    for name, query in zip("ABCDEFGH", queries, strict=False):
        query.target["refId"] = name
    panel.title(title).description(description).datasource(DATASOURCE).targets(list(queries))
    return panel.span(width).height(height)


def number(title: str, description: str, influxql: str, warn_from: float | None = None) -> Any:
    steps = [model.Threshold(None, "text")]
    if warn_from is not None:
        steps.append(model.Threshold(warn_from, "orange"))
    return (
        placed(stat.Panel(), title, description, [Query(influxql, title)], 6, 3)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(styles.BigValueGraphMode.NONE)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .no_value("0")  # InfluxQL counts nothing as no row at all
    )


def rows(
    title: str,
    description: str,
    queries: Sequence[str],
    steps: Sequence[model.DataTransformerConfig],
    columns: Mapping[str, Column],
    width: int = 24,
    height: int = 8,
) -> Any:
    """A table of `columns`, in their order, after the transformations in `steps`."""
    panel = placed(table.Panel(), title, description, list(map(Query, queries)), width, height)
    panel.transformations(
        [
            *steps,
            transform("filterFieldsByName", include={"names": list(columns)}),
            transform("organize", indexByName={name: n for n, name in enumerate(columns)}),
        ]
    )
    for name, column in columns.items():
        panel.override_by_name(name, [model.DynamicConfigValue(*item) for item in column.items()])
    return panel.color_scheme(fixed("transparent")).filterable(True).no_value("–")


def legend() -> common.VizLegendOptions:
    return common.VizLegendOptions().show_legend(True)


def lines(
    title: str,
    description: str,
    queries: Sequence[Query],
    interval: str,
    unit: str = "none",
    width: int = 12,
) -> Any:
    return (
        placed(timeseries.Panel(), title, description, queries, width, 8)
        .interval(interval)
        .unit(unit)
        .legend(legend())
        .tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
        .span_nulls(False)
    )


def bars(title: str, description: str, queries: Sequence[Query], interval: str) -> Any:
    return (
        lines(title, description, queries, interval, "short")
        .draw_style(styles.GraphDrawStyle.BARS)
        .fill_opacity(80)
        .stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
        .min(0)
    )


def timeline(
    title: str,
    description: str,
    queries: Sequence[Query],
    interval: str,
    meanings: Mapping[Any, tuple[str, str]],
    height: int,
) -> Any:
    """States over time. A state that is not among `meanings` is red."""
    return (
        placed(statetimeline.Panel(), title, description, queries, 24, height)
        .interval(interval)
        .mappings(words(meanings))
        .color_scheme(fixed("red"))
        .merge_values(True)
        .span_nulls(False)
        .fill_opacity(90)
        .legend(common.VizLegendOptions().show_legend(False))
    )
