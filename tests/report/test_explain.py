"""`railwatch explain`, on what the real pipeline stored in a real InfluxDB."""

import socket
import time

import pytest

from railwatch.connectors.influx import Influx
from railwatch.connectors.models import load_models
from railwatch.connectors.points import final_lines
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.episodes import Excerpt
from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.faults import Planted
from railwatch.simulation.fleet import Fleet
from tests.grafana.results import episode, store
from tests.report.pages import HARD_NAMES, drawn, figure
from tests.servers import changed, temporary_settings

START_NS = (int(time.time()) // 60 * 60 - 86_400) * NS_PER_S


@pytest.fixture(scope="module")
def world(stack):
    """Settings that name no reachable Kafka, and the episodes' ids by kind."""
    sag = Planted("T001", "aux1", "waveform", "sag", "lasting", START_NS + 10**10, None, True)
    onset_ns = START_NS + 1800 * NS_PER_S
    hot = Planted(
        "T001", "2", "health", "motor", "lasting", onset_ns, None, True, index="C43", level="bad"
    )
    common = {"vehicles": 1, "start_ns": START_NS}
    fleets = {
        "live": Fleet(kinds=["waveforms"], duration_s=30, planted=[sag], **common),
        "trial": Fleet(kinds=["readings"], duration_s=3600, drives=2, planted=[hot], **common),
    }
    with temporary_settings(stack) as settings, Influx(settings.influxdb) as influx:
        ids = {}
        for run, fleet in fleets.items():
            (kind,) = fleet.kinds
            results = Pipeline(kind, load_models(settings)).feed(list(fleet.records(kind)))
            influx.write(final_lines(results, run))
            (ids[kind],) = {one.id for one in results.episodes}
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            nowhere = f"127.0.0.1:{unused.getsockname()[1]}"
            yield changed(settings, kafka={"brokers": nowhere}), ids


@pytest.fixture
def explain(world, railwatch, config_file):
    return lambda *words, **sections: railwatch(
        "explain", *words, "--config", config_file(changed(world[0], **sections))
    )


def test_a_waveform_episode_is_told_and_drawn(world, explain, open_report, tmp_path):
    episode_id = world[1]["waveforms"]
    done = explain(episode_id)
    page = open_report(tmp_path / f"episode-{episode_id}.html")
    for text in (done.out, page.locator("body").inner_text()):
        for part in ("T001, aux1: sag", "still open", "sag for 5 s", "Check for overload"):
            assert part in text
    assert drawn(figure(page, "Waveform")).max() == pytest.approx(0.7 * 311, rel=0.08)
    assert "a normal window" in figure(page, "Band energies").inner_text()
    rms = drawn(figure(page, "Rms voltage over time"))
    assert (rms[0], rms[-1]) == pytest.approx((1, 0.7), abs=0.05)
    (line,) = explain(episode_id, "--json").lines
    assert list(line["excerpt"]["channels"]) == ["va", "vb", "vc"]


def test_a_health_episode_of_a_named_run_shows_its_index(world, explain, open_report, tmp_path):
    done = explain(world[1]["readings"], "--run", "trial", "--report", "r.html")
    assert "T001, drive 2: failing motor" in done.out
    assert "Inspect the motor" in done.out
    page = open_report(tmp_path / "r.html")
    assert drawn(figure(page, "Health of the motor"))[-1] == pytest.approx(25, abs=4)
    winding = drawn(figure(page, "C43 winding temperature"))
    assert winding[0] < 155
    assert winding[-1] == pytest.approx(191.5, abs=2)
    assert page.locator("figure").count() == 2


@pytest.mark.parametrize("kind", ["waveform", "health"])
def test_a_closed_episode_outlives_its_windows_and_its_names_stay_text(
    world, explain, open_report, tmp_path, kind
):
    name = " ".join(name for name, shown in HARD_NAMES.items() if name == shown)
    excerpt = Excerpt(START_NS, 4096.0, {name: [0.0, 400.0, -100.0]})
    fields = {"id": f"../{kind}' OR 1=1", "unit": name, "kind": kind, "started_ns": START_NS}
    opened = episode(
        name,
        START_NS,
        evidence="\x9b2J",
        excerpt=excerpt if kind == "waveform" else None,
        **fields,
    )
    with Influx(world[0].influxdb) as influx:
        store(influx, [opened, episode(name, START_NS + NS_PER_S, "closed", **fields)])
    done = explain(opened.id)
    (report,) = tmp_path.glob("episode-*.html")
    page = open_report(report)
    for text in (done.out, page.locator("body").text_content()):
        assert name in text
        assert "\\x9b2J" in text
        assert "closed" in text
    if kind == "waveform":
        assert drawn(figure(page, "Waveform")).max() == pytest.approx(400, abs=3)
    else:
        assert "nothing to draw" in page.locator(".note").inner_text()


def test_an_unknown_id_or_a_dead_server_is_one_line(world, explain, tmp_path):
    nowhere = world[0].kafka.brokers
    for done, cause in (
        (explain("nope"), "run 'live' has no episode 'nope'"),
        (explain(world[1]["readings"]), "run 'live' has no episode"),
        (explain("any", influxdb={"url": f"http://{nowhere}"}), nowhere),
    ):
        assert (done.status, done.out) == (1, "")
        assert len(done.err.splitlines()) == 1
        assert cause in done.err
    assert list(tmp_path.glob("*.html")) == []
