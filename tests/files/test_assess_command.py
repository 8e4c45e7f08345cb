import random

import msgspec
import pytest

from railwatch.connectors.profiles import load_assessors, load_profile
from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.health.windows import ReadingWindows
from railwatch.replay import assess_files
from railwatch.replay.assess_files_summary import summarise
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.messages import encode_reading
from railwatch.schemas.stream import NS_PER_S, LocalRecord

START_S = 1_772_352_000  # 2026-03-01T08:00:00Z
INDEXES = load_profile().indexes
HEALTHY = {i.code: 0.7 * i.ideal_high if i.ideal_high else 1.02 * i.ideal_low for i in INDEXES}
PROFILE = """format = 1
name = "compressor"
[[components]]
name = "pump"
indexes = [{ code = "P1", name = "oil temperature", unit = "°C", ideal_high = 70, fail_high = 90 }]
"""


def readings(vehicle, seconds=range(0, 120, 10), drive="", **changed):
    return [(START_S + second, vehicle, drive, HEALTHY | changed) for second in seconds]


def wide(rows, names=HEALTHY):
    lines = (",".join(map(str, [*row[:3], *row[3].values()])) for row in rows)
    return "\n".join([",".join(["time,vehicle,drive", *names]), *lines])


def long(rows):
    lines = (f"{t},{v},{d},{code},{x}" for t, v, d, values in rows for code, x in values.items())
    return "\n".join(["time,vehicle,drive,index,value", *lines])


@pytest.fixture(scope="module")
def assessors():
    return load_assessors(HealthSettings())


def test_a_line_for_each_vehicle_and_window(railwatch, save):
    outcome = railwatch("assess", save(wide(readings("0412", C43=182) + readings("7"))), "--json")
    assert [(line["vehicle"], line["time"], line["level"]) for line in outcome.lines] == [
        ("0412", "2026-03-01T08:00:00Z", "ordinary"),
        ("0412", "2026-03-01T08:01:00Z", "ordinary"),
        ("7", "2026-03-01T08:00:00Z", "better"),
        ("7", "2026-03-01T08:01:00Z", "better"),
    ]
    line = outcome.lines[0]
    assert line["score"] == pytest.approx(52.5)
    assert (line["contributors"], line["incomplete"]) == (["C43"], False)
    assert (line["components"]["motor"]["level"], line["published_level"]) == ("ordinary", "better")
    assert (outcome.status, outcome.err) == (0, "")


def test_shape_order_and_names_change_nothing(railwatch, save):
    rows = readings("1", C41=6) + readings("2", range(60)) + readings("2", range(60, 90), C11=450)
    expected = railwatch("assess", save(wide(rows)), "--json").lines
    random.Random(0).shuffle(rows)
    names = [f"{index.name.upper()} ({index.unit})".replace(",", "") for index in INDEXES]
    for text in (wide(rows), long(rows), long(rows).lower(), wide(rows, names)):
        assert railwatch("assess", save(text), "--json").lines == expected


def test_the_worst_drive_speaks_for_its_vehicle(railwatch, save):
    path = save(wide(readings("1", drive="A") + readings("1", drive="B", C43=230)))
    lines = railwatch("assess", path, "--json").lines
    assert [(line["level"], line["drive"], line["drives"]) for line in lines] == [
        ("worse", "B", {"A": "better", "B": "worse"})
    ] * 2


@pytest.mark.parametrize("part_rows", [7, 500, 10_000])
def test_a_file_gives_what_the_same_messages_give(save, assessors, monkeypatch, part_rows):
    draw = random.Random(1)
    rows = [
        (START_S + second, vehicle, drive, HEALTHY | {"C43": draw.uniform(150, 210)})
        for second in range(0, 3000, 25)
        for vehicle in ("1", "12", "A/3")
        for drive in "AB"
        if draw.random() < 0.8
    ]
    records = [
        LocalRecord(n, t * 1000, None, encode_reading(vehicle, t * NS_PER_S, values, drive))
        for n, (t, vehicle, drive, values) in enumerate(rows)
    ]
    stream = ReadingWindows(assessors)
    batch, _ = ReadingDecoder(assessors.codes).decode(records, check_key=False)
    expected = stream.feed(batch).assessments + stream.finish().assessments
    monkeypatch.setattr(assess_files, "PART_ROWS", part_rows)
    windows = list(assess_files.assess_file(save(wide(rows)), assessors).windows())
    found = [drive for window in windows for drive in window.drives]
    assert sorted(map(msgspec.json.encode, found)) == sorted(map(msgspec.json.encode, expected))
    assert len(windows) == len({(a.vehicle, a.time_ns) for a in expected}) > 100


def test_ideal_indexes_can_be_left_out_of_results(save, assessors):
    rows = readings("1", range(5), C43=182) + readings("1", [5], C43=182, C14=999)
    result = assess_files.assess_file(save(wide(rows)), assessors)
    [whole], [brief] = result.windows(), result.windows(ideal_indexes=False)
    listed = tuple(index for index in whole.worst.indexes if index.code in ("C14", "C43"))
    assert brief.worst == msgspec.structs.replace(whole.worst, indexes=listed)


def test_all_that_is_left_out_is_reported(railwatch, save):
    rows = readings("1", C99=5)
    rows += [rows[0], (0, "1", "", rows[0][3])]
    outcome = railwatch("assess", save(wide(rows, [*HEALTHY, "C99"])).name, "--json")
    assert [line["level"] for line in outcome.lines] == ["better"] * 2
    assert outcome.err.splitlines() == [
        "table.csv: matching no index, so left out: 'C99'",
        "table.csv: line 15 is left out: the time lies before 2010-01-01T00:00:00Z",
        "table.csv: 1 repeated row was counted once",
    ]


def test_a_unit_of_another_scale_is_refused(railwatch, save):
    outcome = railwatch("assess", save(f"time,vehicle,C11\n,,kV\n{START_S},1,0.75"))
    assert outcome.status == 1 and "'C11' is in kV, but its limits are in V" in outcome.err


def test_profiles_come_from_the_option_or_the_settings(railwatch, save):
    path = save(f"time,vehicle,Oil temperature\n{START_S},M1,95\n{START_S + 60},M1,95")
    assert "nothing in it is an index: 'Oil temperature'" in railwatch("assess", path).err
    profile = save(PROFILE, "compressor.toml")
    lines = railwatch("assess", path, "--profile", profile, "--json").lines
    assert [(line["level"], line["contributors"]) for line in lines] == [("worse", ["P1"])] * 2
    rule = f"[health]\nwindow_s = 600\n[[health.rules]]\nvehicles = ['M*']\nprofile = '{profile}'"
    lines = railwatch("assess", path, "--config", save(rule, "fleet.toml"), "--json").lines
    assert [line["level"] for line in lines] == ["worse"]


def test_the_table_puts_present_trouble_first_then_past(railwatch, save):
    rows = readings("fine") + readings("worn", C43=165) + readings("failing", C43=192)
    rows += readings("cooled", range(60), C43=230) + readings("cooled", range(60, 240, 10))
    rows += readings("[bold]=\x1b[2J")
    out = railwatch("assess", save(wide(rows)), "absent.csv").out
    words = [line.split() for line in out.splitlines()[4:9]]
    assert [row[:2] for row in words] == [
        ["failing", "bad"],
        ["cooled", "better"],
        ["worn", "good"],
        ["[bold]=\\x1b[2J", "better"],
        ["fine", "better"],
    ]
    assert "C43 winding temperature 192 °C" in out and "worse, 2026-03-01 08:00 (C43)" in out
    assert "Published model*" in out and "\x1b" not in out


def test_cooling_while_parked_is_no_repair(save, assessors):
    def latest(*stretches):
        rows = [
            row
            for k, changed in enumerate(stretches)
            for row in readings("1", range(180 * k, 180 * k + 180, 10), **changed)
        ]
        [summary] = summarise(assess_files.assess_file(save(wide(rows)), assessors).windows())
        return summary.latest.level

    hot, parked = {"C43": 230}, {"C22": 0}
    assert latest(hot, parked, parked) == latest({}, parked | hot) == "worse"
    assert latest(hot, parked, {}) == "better"


def test_a_decline_is_shown_with_its_days_left(railwatch, save):
    draw = random.Random(0)
    hours = range(0, 20 * 24, 2)
    wear = [(h * 3600, 94 - 0.2 * h / 24 + draw.gauss(0, 0.1)) for h in hours]
    path = save(wide([row for s, value in wear for row in readings("1", [s], C13=value)]))
    (trend,) = railwatch("assess", path, "--json").lines[-1]["trends"]
    assert trend["code"] == "C13" and trend["days_to_limit"] == pytest.approx(50, abs=3)
    assert "Days to its limit" in railwatch("assess", path).out
