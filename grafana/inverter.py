"""An inverter's output: its verdicts, what was measured, and the waveform behind an episode."""

from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, trend
from grafana_foundation_sdk.models import common as styles

from grafana.board import HEARD, any_of, board, choice, episode_marks, open_episodes_table
from grafana.influxql import BUCKETS, RUN, over_time, selected
from grafana.panels import (
    GREY,
    Query,
    bars,
    legend,
    lines,
    placed,
    rows,
    sort_by,
    timeline,
    transform,
    words,
)
from railwatch.connectors.grafana_files import WAVEFORM_INTERVAL
from railwatch.connectors.points import ABSENT, BANDS, CONCERN_OFF
from railwatch.schemas.diagnosis import NORMAL, OFF, UNKNOWN

VEHICLES = selected("run", "vehicle")
UNITS = selected("run", "vehicle", "unit")
EPISODES = f"{UNITS} AND \"kind\" = 'waveform'"
UNIT = "$tag_vehicle $tag_unit"
IDENTITY = {
    "Time": {"displayName": "When"},
    "vehicle": {"displayName": "Vehicle"},
    "unit": {"displayName": "Unit"},
}
LISTED_ROWS = 200


def _verdicts() -> Any:
    groups = f'GROUP BY {BUCKETS}, "vehicle", "unit"'
    worst = (
        f'SELECT max("concern"), "label" FROM "diagnosis" WHERE {UNITS} AND $timeFilter '
        f"{groups} fill(none)"
    )
    return timeline(
        "Verdict",
        "One faulty window colours its whole interval, however long. A gap is a silence.",
        [Query(f'SELECT last("label") FROM ({worst}) WHERE $timeFilter {groups} fill(null)', UNIT)],
        WAVEFORM_INTERVAL,
        {NORMAL: (NORMAL, "green"), OFF: (OFF, GREY), UNKNOWN: (UNKNOWN, "light-blue")},
        height=5,
    )


def _measurement(title: str, unit: str, lowest: str | None, highest: str) -> Any:
    columns = [f'min("{lowest}") AS "lowest"'] * bool(lowest) + [f'max("{highest}") AS "highest"']
    where = f'{UNITS} AND "{highest}" >= 0'
    query = over_time(", ".join(columns), "diagnosis", where, "vehicle", "unit")
    description = "The extremes in each interval, of the windows that can show it."
    return lines(title, description, [Query(query, f"{UNIT} $col")], WAVEFORM_INTERVAL, unit)


def _bands() -> Any:
    columns = ", ".join(f'mean("band{band}_ppm") AS "band {band}"' for band in range(BANDS))
    where = f'{UNITS} AND "concern" > {CONCERN_OFF}'
    query = Query(over_time(columns, "diagnosis", where, "vehicle", "unit"), f"{UNIT} $col")
    description = "Each wavelet band's share of the energy, from low to high frequency."
    scale = common.ScaleDistributionConfig().type(styles.ScaleDistribution.LOG).log(10)
    panel = lines("Band energies", description, [query], WAVEFORM_INTERVAL, "ppm")
    return panel.scale_distribution(scale)


def _excerpt() -> Any:
    query = (
        'SELECT "offset_ms", "value" FROM "excerpt" '
        f'WHERE {selected("run", "id")} GROUP BY "channel"'
    )
    description = "The waveform kept with the chosen episode, against milliseconds."
    a_column_a_channel = transform(
        "groupingToMatrix",
        columnField="channel",
        rowField="offset_ms",
        valueField="value",
        emptyValue="null",
    )
    return (
        placed(trend.Panel(), "Excerpt of $id", description, [Query(query)], 12, 8)
        .with_transformation(a_column_a_channel)
        .display_name("${__field.name}")
        .legend(legend())
        .show_points(styles.VisibilityMode.NEVER)
    )


def _newest(columns: str, measurement: str, where: str) -> list[str]:
    return [
        f'SELECT "vehicle", "unit", {columns} FROM "{measurement}" WHERE {where} AND $timeFilter '
        f"ORDER BY time DESC LIMIT {LISTED_ROWS}"
    ]


def _events() -> Any:
    commands = {ABSENT: ("not sent", "text"), 0: ("off", "text"), 1: ("on", "text")}
    return rows(
        "Faulty windows",
        f"The newest {LISTED_ROWS} in the time range, isolated ones included.",
        _newest('"label", "faults", "confidence", "commanded_on"', "event", UNITS),
        [sort_by("Time")],
        {
            **IDENTITY,
            "label": {"displayName": "Verdict"},
            "faults": {"displayName": "All faults"},
            "confidence": {"displayName": "Confidence", "unit": "percentunit", "decimals": 0},
            "commanded_on": {"displayName": "Commanded", "mappings": words(commands)},
        },
        width=12,
    )


def _gaps() -> Any:
    query = Query(over_time('count("coverage")', "gap", UNITS, "vehicle", "unit"), UNIT)
    description = "Windows that lacked samples or changed format, and so have no verdict."
    return bars("Incomplete windows", description, [query], WAVEFORM_INTERVAL)


def build() -> dashboard.Dashboard:
    variables = [
        # No choice of all vehicles: these panels read per-second points.
        choice("vehicle", HEARD, RUN).multi(True),
        any_of("unit", '"diagnosis", "gap"', VEHICLES).all_value(".*"),
        choice("id", '"excerpt"', UNITS).label("Episode"),
    ]
    panels = [
        _verdicts(),
        open_episodes_table(EPISODES, height=6),
        _excerpt(),
        _events(),
        _measurement("RMS voltage, per unit", "none", "rms_min_pu", "rms_max_pu"),
        _measurement("Frequency", "hertz", "frequency_hz", "frequency_hz"),
        _measurement("Harmonic distortion", "percent", None, "thd_pct"),
        _measurement("Unbalance", "percent", None, "unbalance_pct"),
        _bands(),
        _gaps(),
    ]
    built = board("inverter", "inverter", "now-6h", variables, panels)
    return built.annotation(episode_marks(EPISODES))
