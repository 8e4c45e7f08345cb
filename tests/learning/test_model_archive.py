import pickle
import zipfile

import numpy as np
import pytest

from railwatch.connectors import model_archive
from railwatch.connectors.model_archive import read_model, write_model
from railwatch.schemas.errors import RailwatchError

ARRAYS = {"matrix": np.arange(6.0).reshape(2, 3), "scalar": np.array(1.75)}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "m", "test", {"seed": 1}, ARRAYS)
    return tmp_path / "m"


def test_a_model_comes_back_and_is_always_the_same_bytes(path, tmp_path):
    model = read_model(path, "test", dict)
    assert model.metadata == {"seed": 1}
    np.testing.assert_equal(model.arrays, ARRAYS)
    write_model(tmp_path / "again", "test", model.metadata, model.arrays)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_any_damaged_byte_is_refused_or_harmless(path):
    content, refused = path.read_bytes(), 0
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        try:
            np.testing.assert_equal(read_model(path, "test", dict).arrays, ARRAYS)
        except RailwatchError:
            refused += 1
    assert refused > len(content) / 2


@pytest.mark.parametrize("content", [b"", pickle.dumps(ARRAYS)])
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(RailwatchError, match="not a railwatch model"):
        read_model(path, "test", dict)


def test_a_newer_format_is_named(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", '{"format_version": 2}')
    with pytest.raises(RailwatchError, match="format version 2"):
        read_model(path, "test", dict)


def test_the_limit_is_on_the_unpacked_size(path, monkeypatch):
    write_model(path, "test", {}, {"zeros": np.zeros(2**18)})
    monkeypatch.setattr(model_archive, "MAX_MODEL_BYTES", 2**20)
    with pytest.raises(RailwatchError, match="at most 1 MB"):
        read_model(path, "test", dict)


def test_another_kind_or_a_missing_file_is_named(path):
    with pytest.raises(RailwatchError, match="a test model, not a trained one"):
        read_model(path, "trained", dict)
    with pytest.raises(RailwatchError, match="No such file"):
        read_model(path.with_name("absent"), "test", dict)
