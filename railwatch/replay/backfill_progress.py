"""Saves how far a backfill has come, so that the same command takes it up again."""

import hashlib
import os
import shutil
import time
from pathlib import Path

import msgspec

from railwatch.connectors.snapshots import Partition, decode_snapshot, encode_snapshot
from railwatch.schemas.backfill import BackfillRequest
from railwatch.schemas.snapshot import Snapshot

# By then `--from -7d` means something else, and the database may have too.
STALE_S = 86_400


class Progress:
    def __init__(self, state_dir: Path, identity: object) -> None:
        self._folder = state_dir / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]

    def interrupted(self) -> BackfillRequest | None:
        """The unfinished request, with its relative times as they stood when it began."""
        path = self._folder / "request.json"
        if path.exists() and time.time() - self._folder.stat().st_mtime < STALE_S:
            return msgspec.json.decode(path.read_bytes(), type=BackfillRequest)
        return None

    def begin(self, request: BackfillRequest) -> None:
        self.end()
        self._folder.mkdir(parents=True)
        _replace(self._folder / "request.json", msgspec.json.encode(request))

    def load(self, partition: Partition) -> Snapshot | None:
        path = self._path(partition)
        return decode_snapshot(str(path), path.read_bytes()) if path.exists() else None

    def save(self, partition: Partition, snapshot: Snapshot) -> None:
        _replace(self._path(partition), encode_snapshot(snapshot))

    def end(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, partition: Partition) -> Path:
        return self._folder / f"{partition.kind}-{partition.number}.snapshot"


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(path)
