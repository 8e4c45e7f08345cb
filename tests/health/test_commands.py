"""`railwatch weights` and `railwatch limits`, as a user runs them."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.health_metro import evaluate
from railwatch.connectors.profiles import load_profile
from railwatch.processors.decoding.readings import ReadingDecoder
from tests.health.support import RUNNING, START_NS

ALARMS = ("ordinary", "bad", "worse")


def table(columns, period_s=60):
    """One vehicle's readings, a row for each of the columns' values."""
    rows = enumerate(zip(*columns.values(), strict=True))
    lines = (",".join(map(str, (START_NS // 10**9 + k * period_s, "A", *row))) for k, row in rows)
    return "\n".join([",".join(["time", "vehicle", *columns]), *lines])


def traction(rows, **spreads):
    rng = np.random.default_rng(0)
    return {code: rng.normal(x, spreads.get(code, x / 500), rows) for code, x in RUNNING.items()}


def compressor(rows, seed):
    """Idle or loaded, ten minutes at a time. The oil is warm only under load."""
    rng = np.random.default_rng(seed)
    loaded = np.arange(rows) // 10 % 2
    return {"amps": rng.normal(1 + 5 * loaded, 0.2), "oil": rng.normal(40 + 30 * loaded, 1.5)}


def test_weights_stand_side_by_side_in_a_table_and_a_plot(railwatch):
    outcome = railwatch("weights", "--plot", "weights.svg")
    [row] = [line.split() for line in outcome.out.splitlines() if " C13 " in line]
    assert row[-5:] == ["0.3636", "0.3577", "0.2573", "0.3302", "0.1201"]
    assert "C43 winding temperature" in Path("weights.svg").read_text()


def test_weights_are_refitted_and_frozen(railwatch, save):
    refit = railwatch("weights", save(table(traction(200, C43=40))), "-o", "own.toml", "--json")
    assert [line["entropy"] for line in refit.lines[-3:]] == [0, 0, 1]
    assert sum(line["system"] for line in refit.lines) == pytest.approx(1)
    assert "breaker: no index's health varies" in refit.err
    assert railwatch("weights", "--profile", "own.toml", "--json").lines == refit.lines


def test_weights_need_thirty_complete_rows(railwatch, save):
    outcome = railwatch("weights", save(table(traction(29))))
    assert outcome.status == 1 and "need 30 rows" in outcome.err and "motor has 29" in outcome.err
    columns = traction(30, C43=40)
    del columns["C11"]
    outcome = railwatch("weights", save(table(columns)), "--json")
    assert outcome.lines[0]["entropy"] == pytest.approx(0.1572)
    assert "unchanged" in outcome.err and "supercapacitor has 0" in outcome.err


@pytest.mark.parametrize("command", ["weights", "limits"])
def test_the_readings_are_never_overwritten(railwatch, save, command):
    path = save(text := table(traction(40)))
    assert "would overwrite the readings" in railwatch(command, path, "-o", path).err
    assert path.read_text() == text


def test_limits_spare_new_healthy_readings_and_catch_faults(railwatch, save):
    assert railwatch("limits", save(table(compressor(2000, 0))), "-o", "own.toml").status == 0

    def assess(columns):
        return railwatch("assess", save(table(columns)), "--profile", "own.toml", "--json").lines

    assert np.mean([line["level"] in ALARMS for line in assess(compressor(2000, 1))]) <= 0.02
    [hot] = assess({"amps": [6], "oil": [100]})
    assert (hot["level"], hot["contributors"][0]) == ("worse", "oil")
    [warm_at_idle] = assess({"amps": [1], "oil": [70]})
    assert (warm_at_idle["level"], warm_at_idle["contributors"]) == ("worse", ["pattern"])


@pytest.mark.parametrize("glitch", [[9999], [1.7e308] * 5])
def test_a_glitch_in_the_healthy_period_hides_no_fault(railwatch, save, glitch):
    columns = compressor(600, 0)
    columns["oil"][300 : 300 + len(glitch)] = glitch
    railwatch("limits", save(table(columns)), "-o", "own.toml")
    for amps, oil in ((6, 100), (1, 70)):
        path = save(table({"amps": [amps], "oil": [oil]}))
        [line] = railwatch("assess", path, "--profile", "own.toml", "--json").lines
        assert line["level"] == "worse"


def test_limits_report_what_they_leave_out_and_allow_for_slow_readings(railwatch, save):
    columns = compressor(100, 0) | {"km": range(100), "remark": ["ok"] * 100, "flag": [0] * 100}
    columns["wheel"] = [800] * 5 + [""] * 95
    outcome = railwatch("limits", save(table(columns, 3600)), "-o", "own.toml")
    indexes = load_profile(Path("own.toml")).indexes
    assert {index.code: index.max_age_s for index in indexes} == dict.fromkeys(
        ("amps", "oil", "flag"), 3 * 3600
    )
    for words in ("'remark'", "km is left out: it only ever rises", "wheel is left out"):
        assert words in outcome.err


def test_any_heading_gives_a_code_that_the_worker_can_read(railwatch, save):
    values = np.random.default_rng(0).normal(8, 0.1, 100)
    path = save(table({"pipe": values}).replace("pipe", '"pipe 1/2"" a\\b"'))
    railwatch("limits", path, "-o", "own.toml")
    codes = load_profile(Path("own.toml")).readings
    assert ReadingDecoder(codes).codes == ("pipe 1/2″ a/b",)
    assert railwatch("assess", path, "--profile", "own.toml").status == 0


def test_limits_keep_the_built_in_tree_for_its_own_indexes(railwatch, save):
    railwatch("limits", save(table(traction(100))), "-o", "own.toml")
    own = load_profile(Path("own.toml"))
    for new, old in zip(own.indexes, load_profile().indexes, strict=True):
        assert (new.code, new.when, new.grey_weight) == (old.code, old.when, old.grey_weight)
        assert np.isinf(new.limits).tolist() == np.isinf(old.limits).tolist()
        assert new.limits[0] < RUNNING[new.code] < new.limits[3]
    assert own.indexes[-1].fail_high < 130


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (compressor(19, 0), "at least 20 windows of 60 s, and these fill 19"),
        ({"km": range(50)}, "no column can be given limits (km: it only ever rises"),
        ({"x": [9e29] * 25 + [-9e29] * 25}, "x: its values are too large"),
    ],
)
def test_limits_refuse_with_the_cause(railwatch, save, columns, message):
    outcome = railwatch("limits", save(table(columns)), "-o", "own.toml")
    assert outcome.status == 1 and message in outcome.err
    assert not Path("own.toml").exists()


def test_limits_from_a_real_compressor_find_its_anomalies(reference_dir):
    auc, found, false_alarms = evaluate(reference_dir / "data" / "metro_compressor")["railwatch"]
    assert auc >= 0.98 and found >= 0.9 and false_alarms <= 0.03
