"""The settings file, its sample, and the variables that override it."""

import re
import subprocess
from pathlib import Path

import pytest

from railwatch.connectors.settings_file import load_settings
from railwatch.schemas.base import Section
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings
from tests.workers import RAILWATCH


@pytest.fixture(scope="module")
def sample():
    return subprocess.check_output([*RAILWATCH, "settings"], text=True)


@pytest.fixture
def load(tmp_path):
    def saved_and_loaded(text, encoding="utf-8"):
        (tmp_path / "settings.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "settings.toml")

    return saved_and_loaded


def keys(section):
    for name, value in section:
        yield from keys(value) if isinstance(value, Section) else [name]


def test_the_sample_shows_the_defaults_and_every_key(sample, load):
    assert load(sample) == Settings()
    assert [key for key in keys(Settings()) if not re.search(rf"\b{key}( =|]])", sample)] == []


def test_the_samples_commented_tables_load(sample, load):
    tables = "\n".join(re.findall(r"^# \[\[.*?\n(?:# .*\n)+", sample, re.M))
    settings = load(re.sub(r"^# ", "", tables, flags=re.M))
    assert settings.diagnosis.rules and settings.health.rules
    assert settings.episodes.mute and settings.sources


def test_windows_line_ends_and_a_byte_order_mark_change_nothing(sample, load):
    assert load(sample.replace("\n", "\r\n"), "utf-8-sig") == Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[kafka]\nbroker = 'a:1'", "kafka.broker: unknown key"),
        ("[Kafka]", "Kafka: unknown key (keys are in lower case)"),
        ("[diagnosis]\nwindow_s = 'long'", "diagnosis.window_s: expected a number"),
        ("[diagnosis]\nwindow_s = '0,5'", "diagnosis.window_s: expected a number, with a decimal"),
        ("[diagnosis]\nwindow_s = 0,5", "line 2, column 13); numbers take a decimal point"),
        ("[health.rules]\nvehicles = ['M*']", "health.rules: expected a list in [ ], or tables"),
        ("[[health.rules]]\nprofile = 'a'", "health.rules.0.vehicles: Field required"),
    ],
)
def test_a_wrong_key_is_named(load, text, message):
    with pytest.raises(RailwatchError, match=re.escape(message)):
        load(text)


def test_a_vehicle_number_without_quotes_gives_one_cause(load):
    with pytest.raises(RailwatchError, match=r"mute\.0\.vehicles\.0: expected text in quotes$"):
        load("[[episodes.mute]]\nvehicles = [412]")


def test_variables_override_single_keys(load, monkeypatch):
    monkeypatch.setenv("RAILWATCH_DIAGNOSIS__LIMITS__SAG_PU", "0.8")
    monkeypatch.setenv("RAILWATCH_WORKER_PORT", "tcp://as-kubernetes-sets-it")
    limits = load("[diagnosis.limits]\nsag_pu = 0.7\nswell_pu = 1.2").diagnosis.limits
    assert (limits.sag_pu, limits.swell_pu) == (0.8, 1.2)


@pytest.mark.parametrize(
    ("name", "message"),
    [("RAILWATCH_KAFAK__PASSWORD", "unknown section"), ("RAILWATCH_KAFKA__PASWORD", "pasword")],
)
def test_a_wrong_variable_is_named_without_its_value(load, monkeypatch, name, message):
    monkeypatch.setenv(name, "hunter2")
    with pytest.raises(RailwatchError, match=message) as raised:
        load("")
    assert "hunter2" not in str(raised.value)


def test_paths_start_at_the_files_folder(load, tmp_path):
    text = (
        "[diagnosis]\nmodel = '/a.model'\n[[health.rules]]\nvehicles = ['M*']\nprofile = 'm.toml'"
    )
    settings = load(text)
    assert settings.diagnosis.model == Path("/a.model")
    assert settings.health.rules[0].profile == tmp_path / "m.toml"
