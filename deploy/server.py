"""A server process that any program can stop, kill and restart, given its directory.

The server inherits a lock on its pid file. It runs exactly as long as that lock is held, so a
stale file never gets an unrelated process signalled.
"""

import fcntl
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

HOST = "127.0.0.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "railwatch")
START_TIMEOUT_S = 180
STOP_TIMEOUT_S = 60


class Unavailable(Exception):
    """A program that the server needs is not installed and could not be fetched."""


class StartFailed(Exception):
    """The server is installed but did not come up."""


def program(name: str, debian_package: str) -> str:
    path = shutil.which(name) or shutil.which(name, path=CACHE / "bin")
    if path is None:
        raise Unavailable(f"{name} is not on PATH (on Debian: apt-get install {debian_package})")
    return path


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that nothing listens on just now."""
    # Below the range of outgoing connections, one of which could take a stopped server's port.
    candidates = random.SystemRandom().sample(range(20_000, 32_000), 1_000)
    return list(islice(filter(is_free, candidates), count))


class Server(ABC):
    def __init__(self, directory: Path, port: int) -> None:
        self.directory = directory
        self.port = port
        self.log_file = directory / "server.log"
        self._pid_file = directory / "server.pid"
        self._child: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Writes the configuration, and returns the command line."""

    @abstractmethod
    def _is_ready(self) -> bool: ...

    @property
    def pid(self) -> int | None:
        """The id of the running process, if there is one."""
        with suppress(FileNotFoundError), self._pid_file.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read())
        return None

    def start(self, detach: bool = False) -> None:
        """Returns once clients are served. A detached server outlives the terminal."""
        self.launch(detach)
        self.wait_until_ready()

    def launch(self, detach: bool = False) -> None:
        if self.pid:
            return
        if not is_free(self.port):
            raise StartFailed(f"port {self.port} is in use by another program")
        self.directory.mkdir(parents=True, exist_ok=True)
        command = self._prepare()
        with self._pid_file.open("w") as pid_file, self.log_file.open("w") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=detach,
            )
            pid_file.write(str(self._child.pid))

    def wait_until_ready(self) -> None:
        settled = _wait(lambda: not self.pid or self._is_ready(), START_TIMEOUT_S)
        if not (settled and self.pid):
            self.kill()
            raise StartFailed(
                f"the {self.directory.name} server did not start: see {self.log_file}"
            )

    def stop(self) -> None:
        """Shuts down cleanly. The data stays, and `start` brings it back on the same ports."""
        if not self._end(signal.SIGTERM):
            self.kill()

    def kill(self) -> None:
        """Ends the process as a crash would."""
        self._end(signal.SIGKILL)

    def _end(self, how: signal.Signals) -> bool:
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, how)
        ended = _wait(lambda: not self.pid, STOP_TIMEOUT_S)
        if ended and self._child:
            self._child.wait()
        return ended


def _wait(condition: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
