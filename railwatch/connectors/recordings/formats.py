"""Chooses the reader for a file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from railwatch.connectors.recordings.recording import Recording
from railwatch.connectors.tables.errors import naming
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError

_PARTS = (".dat", ".hdr", ".inf")  # of a COMTRADE recording, beside its .cfg
_SUFFIXES = (".wav", ".wave", ".cfg", ".cff", ".csv", ".tsv", ".txt", ".asc", ".lvm", ".dat")


def sibling(path: Path, suffix: str) -> Path | None:
    """The file beside `path` that has its name and this suffix, in any letter case."""
    for spelling in (suffix, suffix.upper()):
        if (exact := path.with_suffix(spelling)).is_file():
            return exact
    wanted = path.with_suffix(suffix).name.lower()
    return next((other for other in path.parent.iterdir() if other.name.lower() == wanted), None)


def is_recording(path: Path) -> bool:
    """Whether a file in a folder is a recording. A COMTRADE pair counts once, as its .cfg."""
    suffix = path.suffix.lower()
    if path.name.startswith(".") or suffix not in _SUFFIXES or not path.is_file():
        return False
    return suffix != ".dat" or sibling(path, ".cfg") is None


def distinct_recordings(paths: Sequence[Path]) -> list[Path]:
    """Without the other parts of each COMTRADE .cfg among them, which `folder/*` names too."""
    cfgs = {path.with_suffix("") for path in paths if path.suffix.lower() == ".cfg"}
    return [p for p in paths if p.suffix.lower() not in _PARTS or p.with_suffix("") not in cfgs]


def read_recording(
    path: Path,
    sample_rate_hz: float | None = None,
    channels: Sequence[str] | None = None,
    options: TextOptions | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Recording:
    """The recording in `path`. `sample_rate_hz` supplies the rate, or overrules the file's."""
    path, options = Path(path), options or TextOptions()
    with naming(path):
        if sample_rate_hz is not None and not 0 < sample_rate_hz < float("inf"):
            raise RailwatchError("--sample-rate must be above 0")
        if path.stat().st_size == 0 and path.is_file():
            raise RailwatchError("the file is empty")
        if not path.is_file():
            raise RailwatchError("not a file; name the recordings themselves")
        suffix = path.suffix.lower()
        cfg = sibling(path, ".cfg") if suffix in _PARTS else None
        # Each reader's library takes a good part of a second to load.
        if suffix in (".wav", ".wave"):
            from railwatch.connectors.recordings.wav import read_wav

            recording = read_wav(path)
        elif cfg or suffix in (".cfg", ".cff"):
            from railwatch.connectors.recordings.comtrade_files import read_comtrade

            dat = None if suffix == ".cff" else sibling(path, ".dat")
            recording = read_comtrade(cfg or path, dat, sample_rate_hz, options, progress)
        else:
            from railwatch.connectors.recordings.delimited import read_delimited

            recording = read_delimited(path, sample_rate_hz, options, progress)
        if not recording.length:
            raise RailwatchError("the recording has no samples")
        recording = recording.at_rate(sample_rate_hz) if sample_rate_hz else recording
        recording = replace(recording, path=path)
        return recording.with_channels(channels) if channels else recording
