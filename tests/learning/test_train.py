import numpy as np
import pytest
from scipy.io import wavfile

from railwatch.connectors.diagnosers import load_diagnoser
from railwatch.connectors.model_archive import read_model, write_model
from railwatch.connectors.model_files import load_trained_model, save_trained_model
from railwatch.connectors.models import load_models
from railwatch.processors.diagnosis.learned import match_channels
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.messages import encode_waveform
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import LocalRecord
from railwatch.training.labelled import Example, Folder, LabelledSet, read_set
from railwatch.training.trainer import train
from railwatch.training.windows import choose_window, deal

CLASSES = ("healthy", "overload", "weak")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, write_set):
    folder = write_set(tmp_path_factory.mktemp("train"), CLASSES)
    model, validation = train(read_set(Folder(folder), []), 256)
    path = tmp_path_factory.mktemp("model") / "currents.model"
    save_trained_model(model, path)
    return path, validation


@pytest.fixture
def model(trained):
    return trained[0]


def test_three_recordings_a_class_teach_level_and_relations(
    trained, write_set, tmp_path, railwatch
):
    assert trained[1].confusion.accuracy > 0.95
    unseen = write_set(tmp_path, CLASSES, count=5, seed=1)
    (result,) = railwatch("evaluate", trained[0], unseen, "--json")
    assert result["labels"] == [*CLASSES, "unknown"]
    assert result["confusion"] == [[30, 0, 0, 0], [0, 30, 0, 0], [0, 0, 30, 0]]


def test_diagnose_gives_folder_names_and_no_fault_for_healthy(
    model, write_set, tmp_path, railwatch
):
    write_set(tmp_path, CLASSES, count=1, seed=2, samples=1100)
    for label, faults in (("healthy", []), ("weak", ["weak"])):
        lines = railwatch("diagnose", tmp_path / label / "2-0.wav", "--model", model, "--json")
        assert [(line["label"], line["faults"]) for line in lines] == [(label, faults)] * 4


def test_a_dead_or_wildly_scaled_signal_is_unknown(model, currents):
    window = currents("healthy", np.random.default_rng(3), 256)
    windows = np.array([window, window * 0, window * 1000, window * np.float32([[1], [0], [1]])])
    verdicts = load_diagnoser(UnitSettings(model=model)).diagnose(windows, 1000)
    assert [verdict.label for verdict in verdicts] == ["healthy", *["unknown"] * 3]


def test_verdicts_are_identical_in_any_batch(model, currents):
    rng = np.random.default_rng(4)
    windows = np.array([currents(label, rng, 260) for label in CLASSES * 6])
    diagnoser = load_diagnoser(UnitSettings(model=model))
    alone = [diagnoser.diagnose(window[None], 1000)[0] for window in windows]
    assert alone == diagnoser.diagnose(windows, 1000)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"rate_hz": 2000}, "trained at 1000 Hz, and this signal is sampled at 2000 Hz"),
        ({"channels": 2}, "takes 3 channels (ch1, ch2, ch3), and this signal has 2"),
        ({"samples": 100}, "100 samples are under half a window"),
    ],
)
def test_input_that_does_not_fit_is_refused(model, write_set, tmp_path, railwatch, change, reason):
    message = railwatch("evaluate", model, write_set(tmp_path, ["weak"], **change))
    assert reason in message
    assert "0-0.wav" in message


def test_channels_match_by_name_and_by_place_only_without_names():
    assert match_channels(("ia", "ib"), ("IB", "va", "IA")) == (2, 0)
    assert match_channels(("ch1", "ch2"), ("ia", "ib")) == (0, 1)
    assert match_channels(("ia", "ib"), ("va", "vb")) is None


def test_settings_can_name_the_channels(model):
    diagnoser = load_diagnoser(UnitSettings(model=model, channels=("u", "w", "v")))
    assert diagnoser.select(("dc", "u", "v", "w"), 1000) == (1, 3, 2)
    assert diagnoser.model_id != load_diagnoser(UnitSettings(model=model)).model_id


def test_a_model_whose_parts_disagree_is_refused(model, tmp_path):
    card, arrays, _ = read_model(model, "trained", dict)
    write_model(tmp_path / "m", "trained", card | {"channels": ["ch1"]}, arrays)
    with pytest.raises(RailwatchError, match="do not fit"):
        load_trained_model(tmp_path / "m")


def test_healthy_recordings_alone_tell_normal_from_unknown(write_set, tmp_path, railwatch):
    folder = write_set(tmp_path / "train", ["healthy"], count=4)
    for name in ("m", "again"):
        railwatch("train", folder, "-o", tmp_path / name, "--window-samples", 256)
    assert (tmp_path / "m").read_bytes() == (tmp_path / "again").read_bytes()
    unseen = write_set(tmp_path / "test", CLASSES, seed=1)
    (result,) = railwatch("evaluate", tmp_path / "m", unseen, "--json")
    assert result["labels"] == ["normal", "unknown"]
    assert result["confusion"] == [[18, 0], [0, 18], [0, 18]]


def test_validation_does_not_reward_knowing_a_recording():
    """Each recording has its own tone and an arbitrary class: a leaky split would score 100%."""
    rng = np.random.default_rng(0)
    examples = [
        Example(str(i), "abbaab"[i % 6], np.sin(tone * np.arange(1024) + noise)[None].astype("f"))
        for i, tone in enumerate(rng.permutation(np.linspace(1, 3, 18)))
        for noise in [rng.normal(0, 0.1, 1024)]
    ]
    _, validation = train(LabelledSet(examples, 1000, ("ch1",)), 128)
    assert validation.confusion.windows == 18 * 8
    assert validation.confusion.accuracy < 0.8


def test_a_lone_recording_is_cut_in_time_and_others_stay_whole():
    ramp = np.arange(3000, dtype="f")[None]
    examples = [Example("1", "lone", ramp), *(Example(name, "many", ramp) for name in "234")]
    pieces = deal(examples, 500, np.random.default_rng(0))
    assert np.array_equal(np.hstack([piece.example.samples for piece in pieces[:3]]), ramp)
    assert [piece.example.samples.size for piece in pieces[3:]] == [3000] * 3
    assert {p.fold for p in pieces[:3]} == {p.fold for p in pieces[3:]} == {0, 1, 2}


@pytest.mark.parametrize(
    ("rate_hz", "samples", "count", "tone", "window"),
    [
        (5000, 1000, 3, 1, 1000),
        (4096, 4096, 30, 1, 4096),
        (1000, 5000, 3, 1, 1000),
        (12000, 80000, 1, 0, 2048),
        (48000, 80000, 1, 0, 8192),
    ],
)
def test_the_default_window(rate_hz, samples, count, tone, window):
    signal = tone * np.sin(2 * np.pi * 50 * np.arange(samples) / rate_hz)
    signal += np.random.default_rng(0).normal(0, 0.01, samples)
    examples = [Example("", "a", signal[None].astype("f"))] * count
    assert choose_window(LabelledSet(examples, rate_hz, ("ch1",))) == window


def test_clutter_and_copies_are_passed_over(write_set, tmp_path):
    write_set(tmp_path, ["a"], count=2)
    write_set(tmp_path / "a", ["backup"], count=1)
    write_set(tmp_path, [".trash", "__MACOSX"])
    (tmp_path / "a" / "._0-0.wav").write_bytes(b"\0\5")
    (tmp_path / "a" / "notes.md").write_text("measured in March")
    notes = []
    assert read_set(Folder(tmp_path), notes).counts == {"a": 2}
    assert len(notes) == 1
    assert "copies" in notes[0]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda folder, write: (folder / "c").mkdir(), "c holds no recordings"),
        (lambda folder, write: write(folder, ["c"], rate_hz=2000), "a model has one rate"),
        (lambda folder, write: write(folder, ["c"], channels=1), "has the channels ch1 and"),
        (lambda folder, write: write(folder, ["c"], samples=20), "has 20 samples"),
        (lambda folder, write: write(folder, ["train", "test"]), "name one of them"),
        (lambda folder, write: (folder / "a" / "x.wav").write_bytes(b"RIFF"), "x.wav"),
        (
            lambda folder, write: wavfile.write(folder / "a/x.wav", 1000, np.full((99, 3), np.nan)),
            "is missing",
        ),
    ],
)
def test_a_folder_that_cannot_be_learned_is_refused(write_set, tmp_path, railwatch, spoil, reason):
    spoil(write_set(tmp_path / "set", ["a", "weak"]), write_set)
    assert reason in railwatch("train", tmp_path / "set", "-o", tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_the_report_shows_the_matrix_and_keeps_names_as_text(
    model, write_set, tmp_path, railwatch, browser
):
    name = "<img src=x onerror=alert(1)>"
    folder = write_set(tmp_path / "set", ["weak", name], seed=5)
    assert "50.0% of 36 windows" in railwatch(
        "evaluate", model, folder, "--report", tmp_path / "r.html"
    )
    with browser.new_page() as page:
        page.goto((tmp_path / "r.html").as_uri())
        rows = page.locator(".matrix tbody tr").all_inner_texts()
        assert [row.replace(name, "new").split() for row in rows] == [
            ["new", "18", "0.0%"],
            ["weak", "18", "100.0%"],
        ]
        assert page.locator("img").count() == 0


def test_a_faint_fault_is_learned_with_fine_settings():
    rng = np.random.default_rng(0)
    examples = []
    for number in range(12):
        angle = 0.2 * np.arange(1024) + rng.uniform(0, 7)
        signal = np.sin(angle) + number % 2 * 0.001 * np.sin(5 * angle) + rng.normal(0, 5e-4, 1024)
        examples.append(Example(str(number), "ab"[number % 2], signal[None].astype("f")))
    model, validation = train(LabelledSet(examples, 1000, ("ch1",)), 256)
    assert "fine" in model.card.provenance.choices["features"]
    assert validation.confusion.accuracy > 0.95


def test_the_pipeline_serves_a_users_model_to_chosen_units(model, currents):
    rule = {"units": ["motor*"], "model": model}
    pipeline = Pipeline("waveforms", load_models(Settings(diagnosis={"rules": [rule]})))
    start_ns, signal = 7_000_000_000 * 256_000_000, currents("weak", np.random.default_rng(6), 1024)
    message = encode_waveform("A", "motor1", start_ns, 1000, ("ia", "ib", "ic"), signal)
    results = pipeline.feed([LocalRecord(0, start_ns // 10**6, b"A", message)])
    assert [found.verdict.faults for found in results.diagnoses] == [("weak",)] * 4
