import re
import subprocess
import sys

import pytest

from railwatch.replay.demo import run_demo
from railwatch.simulation.scoring import score_episodes
from tests.report.pages import drawn, figure, overview

PLANTED = {
    "T007": ("Act now", "C41 motor vibration"),
    "T010": ("Act now", "sag"),
    "T003": ("Act soon", "C32 contact resistance"),
    "T002": ("Act soon", "voltage fluctuation"),
    "T005": ("Act soon", "pulse transient"),
    "T008": ("Act soon", "harmonics"),
    "T011": ("Watch", "C13 reaches its limit"),
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The report and what was printed, in a folder whose settings the demo must not need."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "railwatch.toml").write_text("[diagnosis]\nnominal_voltage_v = 400\n")
    command = [sys.executable, "-m", "railwatch", "demo"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return folder / "build/demo/report.html", done.stdout


def test_the_terminal_lists_the_fleet_worst_first(demo):
    report, printed = demo
    rows = re.split(r"\n +(?=T0)", printed)[1:]
    assert len(rows) == 12
    assert "Repair or replace now" in rows[0]
    for row, priority in zip(rows, [one for one, _ in PLANTED.values()], strict=False):
        assert priority in row
        assert PLANTED[row.split()[0]][1] in row
    assert all("In order" in row for row in rows[len(PLANTED) :])
    assert "simulated" in printed
    assert str(report) in printed


def test_the_report_names_what_was_planted(demo, open_report):
    page = open_report(demo[0])
    assert "simulated" in page.locator(".note").first.inner_text()
    assert page.locator(".counts b").all_inner_texts() == ["2", "4", "1", "5"]
    rows = overview(page)
    assert [row[1] for row in rows] == [one for one, _ in PLANTED.values()] + ["In order"] * 5
    for name, priority, why, _ in rows[: len(PLANTED)]:
        assert priority == PLANTED[name][0]
        assert PLANTED[name][1] in why
    assert figure(page, "Health over time").count() == 12
    assert figure(page, "Waveform").count() == figure(page, "Band energies").count() == 4


def test_the_charts_show_the_planted_values(demo, open_report):
    page = open_report(demo[0])
    page.get_by_role("link", name="T007").click()
    worst = page.locator("article:target")
    score = drawn(figure(worst, "Health over time"))
    assert (score[0], score[-1]) == pytest.approx((100, 0), abs=1)
    vibration = figure(worst, "C41 motor vibration")
    assert vibration.locator(".y").inner_text() == "mm/s RMS"
    assert drawn(vibration)[-1] == pytest.approx(7.46, abs=0.2)
    assert drawn(vibration, "limit") == pytest.approx(7.1, abs=0.02)

    page.get_by_role("link", name="T010").click()
    sagging = page.locator("article:target")
    assert drawn(figure(sagging, "Rms voltage over time")).min() == pytest.approx(0.7, abs=0.03)
    assert drawn(figure(sagging, "Waveform")).max() == pytest.approx(311, rel=0.08)
    assert "lengthened" not in sagging.inner_text()


def test_each_planted_waveform_fault_is_one_episode():
    demo = run_demo(lambda done, total: None)
    score = score_episodes(demo.waveform_fleet.truth, demo.waveforms.episodes)
    assert (len(score.delays_s), score.missed, score.false) == (4, [], [])
