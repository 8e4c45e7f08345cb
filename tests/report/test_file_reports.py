import csv

import numpy as np
import polars as pl
import pytest

from railwatch.connectors.profiles import load_profile, save_profile
from railwatch.report import content
from railwatch.schemas.profile import Profile
from railwatch.simulation.fleet import Fleet
from tests.report.pages import HARD_NAMES, drawn, figure, overview

START_S = 1_772_438_400


@pytest.fixture(scope="module")
def healthy():
    """One reading of every index, from a drive under load."""
    batch = next(Fleet(vehicles=1, faulty_share=0, kinds=["readings"]).reading_batches())
    loaded = batch.values[:, batch.codes.index("C22")].argmax()
    return dict(zip(batch.codes, batch.values[loaded].tolist(), strict=True))


@pytest.fixture
def save_table(tmp_path, healthy):
    def write(windings, name="fleet.csv"):
        """Each (vehicle, drive) has a winding temperature for each minute."""
        rows = [
            {"time": START_S + 60 * minute, "vehicle": vehicle, "drive": drive}
            | healthy
            | {"C43": float(value)}
            for (vehicle, drive), values in windings.items()
            for minute, value in enumerate(values)
        ]
        pl.DataFrame(rows).write_csv(tmp_path / name)
        return name

    return write


def test_faults_are_drawn_where_they_are_worst(railwatch, mains, save_wav, open_report, tmp_path):
    samples = mains(seconds=12)
    samples[2 * 4096 : 3 * 4096] *= 0.8
    samples[7 * 4096 : 9 * 4096] *= 0.5
    files = [save_wav(mains(), "fine.wav"), save_wav(samples, "sags.wav"), "absent.wav"]
    done = railwatch("diagnose", *files, "--json", "--report", "out/r.html")
    assert done.status == 1
    assert done.lines == railwatch("diagnose", *files, "--json").lines
    page = open_report(tmp_path / "out/r.html")
    assert [(row[0], row[1], row[3]) for row in overview(page)] == [
        ("sags.wav", "Act now", "3 of 12"),
        ("fine.wav", "In order", "0 of 2"),
    ]
    assert "absent.wav" in page.locator(".note").inner_text()
    assert "2-3, 7-9 s" in page.locator("#entry1").inner_text()
    assert drawn(figure(page, "Waveform")).max() == pytest.approx(0.5 * 311, rel=0.03)
    assert "2,048" in figure(page, "Band energies").text_content()


def test_a_dead_or_unreadable_output_is_not_in_order(
    railwatch, mains, save_wav, open_report, tmp_path
):
    noise = np.random.default_rng(0).normal(0, 220, (8192, 3)).astype(np.float32)
    files = save_wav(0 * mains(), "dead.wav"), save_wav(noise, "noise.wav")
    assert railwatch("diagnose", *files, "--report", "r.html").status == 0
    assert [row[1] for row in overview(open_report(tmp_path / "r.html"))] == ["Watch", "Watch"]


def test_a_trained_model_gets_a_chart_for_each_channel(railwatch, open_report, tmp_path):
    railwatch("simulate", "--files", "s", "--vehicles", 1, "--duration", "5m")
    assert railwatch("train", "s/test", "-o", "m.model", "--method", "paper").status == 0
    railwatch("diagnose", "s/test/harmonics/01.wav", "--model", "m.model", "--report", "r.html")
    page = open_report(tmp_path / "r.html")
    assert "harmonics" in overview(page)[0][2]
    assert figure(page, "Waveform of ch3").first.locator(".y").inner_text() == "As recorded"


def test_a_short_dip_in_thousands_of_windows_stays_visible(
    railwatch, save_table, open_report, tmp_path
):
    dip = np.full(5000, 100)
    dip[3210:3213] = 210
    table = save_table(
        {
            ("fine", "1"): [100] * 5000,
            ("dipped", "1"): dip,
            ("hot", "1"): [100] * 5000,
            ("hot", "2"): [192] * 5000,
            ("silent", "1"): [100],
        }
    )
    done = railwatch("assess", table, "--json", "--report", "r.html")
    assert len(done.lines) == 15_001
    assert (tmp_path / "r.html").stat().st_size < 60_000
    page = open_report(tmp_path / "r.html")
    rows = {name: rest for name, *rest in overview(page)}
    assert list(rows)[:2] == ["hot", "dipped"]
    assert "drive 2, motor: C43 winding temperature 192 °C" in rows["hot"][1]
    assert rows["dipped"][0] == "Watch"
    assert "no readings since 2026-03-02 08:00" in rows["silent"][1]
    dipped = page.locator("#entry2")
    assert drawn(figure(dipped, "Health over time")).min() == pytest.approx(0, abs=2)
    assert drawn(figure(dipped, "C43 winding temperature, drive 1")).max() > 207


def test_a_large_fleet_is_listed_whole_and_detailed_worst_first(
    railwatch, save_table, open_report, tmp_path
):
    first = save_table({(f"A{n}", ""): [160 + n / 2] * 2 for n in range(60)}, "a.csv")
    second = save_table({("A0", ""): [250], ("B", ""): [100]}, "b.csv")
    railwatch("assess", first, second, "--report", "r.html")
    page = open_report(tmp_path / "r.html")
    names = page.locator("#overview tbody th").all_inner_texts()
    assert (len(names), names[:2], names[-1]) == (62, ["A0 (b.csv)", "A59 (a.csv)"], "B (b.csv)")
    assert figure(page, "Health over time").count() == content.MAX_DETAILED
    assert page.locator("#overview a[href]").count() == content.MAX_DETAILED


def test_cooling_down_overnight_is_no_repair(railwatch, healthy, open_report, tmp_path):
    states = [{"C43": 220.0}] * 5 + [{"C22": 0.0, "C43": 40.0}] * 5
    rows = [
        {"time": START_S + 60 * minute, "vehicle": "A"} | healthy | state
        for minute, state in enumerate(states)
    ]
    pl.DataFrame(rows).write_csv(tmp_path / "t.csv")
    railwatch("assess", "t.csv", "--report", "r.html")
    page = open_report(tmp_path / "r.html")
    assert overview(page)[0][1] == "Act now"
    assert "before it was parked" in page.locator("#entry1").inner_text()


def test_a_vehicle_without_a_score_is_to_be_watched(railwatch, open_report, tmp_path):
    (tmp_path / "t.csv").write_text("time,vehicle,C43\n2026-03-02T08:00:00Z,A,100\n")
    railwatch("assess", "t.csv", "--report", "r.html")
    ((_, priority, why, state),) = overview(open_report(tmp_path / "r.html"))
    assert (priority, state) == ("Watch", "unknown")
    assert why.startswith("Restore the missing readings")


def test_a_report_never_replaces_another_kind_of_file(railwatch, mains, save_wav):
    first, second = save_wav(mains(), "a.wav"), save_wav(mains(), "b.wav")
    before = first.read_bytes()
    done = railwatch("diagnose", "--report", first, second)
    assert (done.status, first.read_bytes()) == (1, before)
    assert "is not a report" in done.err
    assert [railwatch("diagnose", second, "--report", "out").status for _ in range(2)] == [0, 0]


def test_names_of_vehicles_and_indexes_stay_text(railwatch, save_table, open_report, tmp_path):
    profile = load_profile().model_dump(mode="json")
    profile["components"][3]["name"] = "<i>motor</i>"
    profile["components"][3]["indexes"][2] |= {"name": "</text><b>\x1b[1m", "unit": '"$a$"'}
    save_profile(Profile.model_validate(profile), tmp_path / "p.toml")
    # A table refuses a vehicle's name with a control character, as the worker does.
    names = [name for name, shown in HARD_NAMES.items() if name == shown] + ["W" * 100]
    table = save_table({(name, ""): [192, 192] for name in names}, "<b>[red].csv")
    done = railwatch("assess", table, "--profile", "p.toml", "--report", "r.html")
    page = open_report(tmp_path / "r.html")
    assert {row[0] for row in overview(page)} == set(names)
    assert all(name in done.out for name in names[:-1])
    for text in (done.out, page.locator("body").inner_text()):
        assert 'C43 </text><b>\\x1b[1m 192 "$a$"' in text
        assert table in text
        assert "\x1b" not in text
    assert page.locator("i, article b").count() == 0


def test_names_of_files_and_channels_stay_text(railwatch, mains, open_report, tmp_path):
    channels = ["</svg><b>$a$", "[red]\x1b[1m", '=电压 "c"\\']
    rows = (0.5 * mains(seconds=0.2)).round(1).tolist()
    for name in HARD_NAMES:
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([channels, *rows])
    files = [f"{name}.csv" for name in HARD_NAMES]
    options = ["--sample-rate", 4096, "--channels", "1,2,3"]
    done = railwatch("diagnose", *files, *options, "--report", "r.html")
    page = open_report(tmp_path / "r.html")
    shown = [f"{name}.csv" for name in HARD_NAMES.values()]
    assert [row[0] for row in overview(page)] == shown
    assert all(name in done.out for name in shown)
    legend = figure(page, "Waveform").first.locator(".legend bdi").all_text_contents()[1:]
    assert legend == [name.replace("\x1b", "\\x1b") for name in channels]
    alone = railwatch("diagnose", files[0], *options)
    assert ", ".join(legend) in alone.out
    assert "\x1b" not in done.out + done.err + alone.out + alone.err
