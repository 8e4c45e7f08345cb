import numpy as np
import pytest

from railwatch.connectors.readings_table import read_readings
from railwatch.connectors.tables import cells
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.times import format_time

A, B = "2026-03-14T08:00:00Z", "2026-03-14T18:30:05Z"
CLEAN = f"time,vehicle,C11,C43\n{A},0412,1100.5,-12.25\n{B},0412,750,\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def rows(batch):
    return [
        (
            vehicle,
            format_time(time_ns),
            {c: v for c, v in zip(batch.codes, row, strict=True) if v == v},
        )
        for vehicle, time_ns, row in zip(
            batch.vehicles, batch.times_ns.tolist(), batch.values.tolist(), strict=True
        )
    ]


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n") + "\x1a",
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1100,5", "1.100,5"),
    "thousands spaces": EUROPEAN.replace("1100,5", "1\xa0100,5"),
    "thousands commas": CLEAN.replace("1100.5", '"1,100.5"'),
    "quoted decimal commas": CLEAN.replace("1100.5,-12.25", '"1100,5", "-12,25"'),
    "typographic minus": CLEAN.replace("-12", "−12"),
    "title": "sep=,\nDepot export, March\n,,,\n\n" + CLEAN,
    "capitals": CLEAN.replace("time,vehicle", "Timestamp (UTC) , VEHICLE ID"),
    "units": CLEAN.replace("C43\n", "C43\n,,V,°C\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,1850.5,-12.25\nExported by the depot\n",
    "joined files": CLEAN.replace(B, "time,vehicle,C11,C43\n" + B),
    "newest first": f"C43,C11,vehicle,time\n,750,0412,{B}\n-12.25,1100.5,0412,{A}",
    "date apart": CLEAN.replace("time", "date,time").replace("T", ",").replace("Z", ""),
    "long": f"time,vehicle,index,value\n{B},0412,C11,750\n{A},0412,C11,1100.5\n{A},0412,C43,-12.25",
    **{
        f"missing as {word}": CLEAN.replace("750,", f"750,{word}")
        for word in ("NaN", "n/a", "NULL", "-", "#DIV/0!", "#N/A", "inf", '""')
    },
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(save, text):
    assert rows(read_readings(save(text))) == [
        ("0412", A, {"C11": 1100.5, "C43": -12.25}),
        ("0412", B, {"C11": 750}),
    ]


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-14 18:30:05",
        "2026-03-14T19:30:05+01:00",
        "2026-03-14 13:00:05.000 -0530",
        "2026/03/14 18:30:05 UTC",
        "14.03.2026 18:30:05",
        "14.3.26 18:30:05",
        "14/03/2026 18:30:05",
        "3/14/2026 6:30:05 PM",
        "14-Mar-26 18:30:05",
        "Sat, 14 Mar 2026 18:30:05 GMT",
        "March 14th, 2026 6:30:05 p.m.",
        "20260314T183005Z",
        "20260314183005",
        "1773513005",
        "1773513005000",
        "1773513005000000000",
    ],
)
def test_times_in_any_spelling(save, time):
    batch = read_readings(save(f"time;vehicle;C11\n{time};1;5\n"))
    assert format_time(int(batch.times_ns[0])) == B


@pytest.mark.parametrize(
    ("times", "options", "first"),
    [
        (["01/02/2026 08:00", "13/02/2026 08:00"], {}, "2026-02-01T08:00:00Z"),
        (["01/02/2026 08:00", "01/13/2026 08:00"], {}, "2026-01-02T08:00:00Z"),
        (["01/02/2026 12:00 AM"], {"date_order": "mdy"}, "2026-01-02T00:00:00Z"),
        (["02/02/2026"], {}, "2026-02-02T00:00:00Z"),
        (["2026-07-01 08:00"], {"timezone": "Europe/Berlin"}, "2026-07-01T06:00:00Z"),
        (["2026-07-01 08:00Z"], {"timezone": "Europe/Berlin"}, "2026-07-01T08:00:00Z"),
        (["1773513005.000000001"], {}, "2026-03-14T18:30:05.000000001Z"),
    ],
)
def test_other_rows_or_an_option_settle_a_time(save, times, options, first):
    path = save("time,vehicle,C11\n" + "".join(f"{time},1,5\n" for time in times))
    assert rows(read_readings(path, TextOptions(**options)))[0][1] == first


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "01/02/2026 08:00;1;5",
            "line 3: '01/02/2026 08:00' .* --date-order dmy or --date-order mdy",
        ),
        ("13/02/2026;1;5\n02/13/2026;1;5", "line 4: '02/13/2026' has its day and month in another"),
        ("2026-02-30 08:00;1;5", "line 3: '2026-02-30 08:00' is not a date"),
        ("45352.33;1;5", "line 3: '45352.33' is a bare number"),
        ("1.77351E+18;1;5", "is a bare number"),
        ("2026-03-14 08:00+01:00;1;5\n2026-03-14 09:00;1;5", "line 4: .* give --timezone"),
        (f"{A};1;1.200\n{B};1;750", "line 3: '1.200' .* --decimal point or --decimal comma"),
        (f"{A};1;1.5\n{B};1;1,5", "line 4: '1,5' under 'C11' is not a number with a decimal point"),
        (f"{A};1;5\n\n{B};1;about 7", "line 5: 'about 7' under 'C11' is not a number"),
        (f"{A};1;5;6", "line 3 has more than the table's 3 cells"),
        (f"{A};;5", "line 3 names no vehicle"),
        (f"{A};1;5\n;1;6", "line 4 has no time"),
        (f'{A};"1;5\n{B};1;5', "line 3: a quotation mark is never closed"),
        ("", "has no rows"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named_with_its_line(save, body, message):
    with pytest.raises(RailwatchError, match=f"table.csv: .*{message}"):
        read_readings(save(f"Export\ntime;vehicle;C11\n{body}\n"))


@pytest.mark.parametrize(("decimal", "value"), [("point", 1.2), ("comma", 1200)])
def test_the_decimal_option_settles_a_number(save, decimal, value):
    path = save(f"time;vehicle;C11\n{A};1;1.200\n")
    assert read_readings(path, TextOptions(decimal=decimal)).values.tolist() == [[value]]


def test_a_time_that_the_clocks_passed_twice_is_refused(save):
    path = save("time,vehicle,C11\n2026-10-25 02:30,1,5\n")
    with pytest.raises(RailwatchError, match=r"line 2: .* clock change"):
        read_readings(path, TextOptions(timezone="Europe/Berlin"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(save, encoding):
    path = save(CLEAN.replace("0412", "Zug Ä"), encoding=encoding)
    with pytest.raises(RailwatchError, match="--encoding"):
        read_readings(path)
    assert read_readings(path, TextOptions(encoding)).vehicles == ["Zug Ä"] * 2


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("time,unit,C11", "no column named 'vehicle'"),
        ("when,vehicle,C11", "no column named 'time'"),
        ("time,vehicle,Vehicle", "two columns are named 'vehicle'"),
        ("time,vehicle,C11,c11", "columns 'C11' and 'c11' are both index C11"),
    ],
)
def test_a_wrong_header_is_named(save, header, message):
    with pytest.raises(RailwatchError, match=message):
        read_readings(save(f"{header}\n{A},1,5\n"), code_for=str.upper)


def test_a_stray_blank_makes_no_second_vehicle(save):
    names = ("Tram 7", "Tram\xa07", "Tram\t7", '"Tram \n7"')
    path = save("time,vehicle,C11" + "".join(f"\n{A},{name},5" for name in names))
    assert read_readings(path).vehicles == ["Tram 7"] * 4


def test_columns_of_text_are_reported(save):
    notes = []
    batch = read_readings(save(f"time,vehicle,remark,oil\n{A},1,new seal,5\n"), note=notes.append)
    assert (batch.codes, notes) == (("oil",), ["not numbers, so left out: 'remark'"])


@pytest.mark.parametrize("header", ["time,vehicle,C11", "time,vehicle,index,value"])
def test_readings_whose_seconds_were_dropped_are_all_kept(save, header):
    index = "C11," * ("index" in header)
    path = save(header + "".join(f"\n14.03.2026 08:00,1,{index}{v}" for v in (7, 9, 9, 8)))
    notes = []
    batch = read_readings(path, note=notes.append)
    assert batch.values[:, 0].tolist() == [7, 9, 9, 8]
    assert (np.diff(batch.times_ns) == 1).all()
    assert "lines 2 and 3 have the same time" in notes[0]


def test_blocks_of_any_size_give_the_same_rows_and_lines(save, monkeypatch):
    body = "".join(f'{1773513005 + n};"T;{n % 3}";{n},5\n\n' for n in range(40))
    path = save(f"time;vehicle;C11\n{body}Total;;5\n")
    whole = read_readings(path)
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 50)
    parts = read_readings(path)
    assert rows(parts) == rows(whole)
    assert sorted(parts.offsets) == list(range(2, 82, 2))
