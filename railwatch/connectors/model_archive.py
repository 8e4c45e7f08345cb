"""The model file: a zip of `model.json` and one file of little-endian float64 for each array.

Nothing in it is code, so loading a stranger's model runs none. The same model always gives
the same bytes.
"""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from railwatch.schemas.errors import RailwatchError

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 64 * 2**20  # unpacked; trained models take about a hundredth of this
_HEADER = "model.json"

Metadata = TypeVar("Metadata")


class ModelFile(NamedTuple, Generic[Metadata]):
    metadata: Metadata
    arrays: dict[str, NDArray[np.float64]]
    digest: str  # of the whole file


class _Version(msgspec.Struct):
    format_version: int


class _Header(_Version):
    kind: str
    shapes: dict[str, list[int]]
    metadata: msgspec.Raw


def write_model(path: Path, kind: str, metadata: object, arrays: Mapping[str, ArrayLike]) -> None:
    """Replace `path` in one step, so that a worker never reads half a model."""
    values = {name: np.asarray(array, "<f8") for name, array in arrays.items()}
    shapes = {name: list(array.shape) for name, array in values.items()}
    header = _Header(FORMAT_VERSION, kind, shapes, msgspec.Raw(msgspec.json.encode(metadata)))
    members = {_HEADER: msgspec.json.format(msgspec.json.encode(header))}
    members |= {f"{name}.f64": array.tobytes() for name, array in values.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_model(path: Path, kind: str, metadata_type: type[Metadata]) -> ModelFile[Metadata]:
    """Read a model of this kind, whose metadata msgspec decodes as `metadata_type`."""
    too_large = RailwatchError(f"{path}: a model may take at most {MAX_MODEL_BYTES >> 20} MB")
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise too_large
        content = path.read_bytes()
    except OSError as error:
        raise RailwatchError(f"{path}: can't read the model: {error.strerror}") from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise too_large
            members = {m.filename: archive.open(m).read(m.file_size) for m in archive.infolist()}
        version = msgspec.json.decode(members[_HEADER], type=_Version).format_version
        if version != FORMAT_VERSION:
            raise RailwatchError(
                f"{path}: the model has format version {version}, and this railwatch reads "
                f"version {FORMAT_VERSION}: upgrade railwatch or train the model again"
            )
        header = msgspec.json.decode(members[_HEADER], type=_Header)
        if header.kind != kind:
            raise RailwatchError(f"{path}: this is a {header.kind} model, not a {kind} one")
        metadata = msgspec.json.decode(header.metadata, type=metadata_type)
        arrays = {
            name: np.frombuffer(members[f"{name}.f64"], "<f8").astype(float).reshape(shape)
            for name, shape in header.shapes.items()
        }
    except KeyError as error:
        raise RailwatchError(f"{path}: not a railwatch model: it lacks {error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise RailwatchError(f"{path}: not a railwatch model, or a damaged one: {error}") from None
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise RailwatchError(f"{path}: the model is damaged: {name} is not all numbers")
    return ModelFile(metadata, arrays, hashlib.sha256(content).hexdigest()[:12])
