"""Throwaway credentials for a local stack with TLS and authentication."""

import secrets
import subprocess
from pathlib import Path

from deploy.server import HOST, program

ADMIN = "admin"  # may do anything
USER = "railwatch"  # may do nothing until granted


class Credentials:
    """A self-signed certificate for loopback, and a password. Made on first use of `directory`."""

    def __init__(self, directory: Path) -> None:
        self.certificate = directory / "certificate.pem"
        self.key = directory / "key.pem"
        self.key_and_certificate = directory / "key-and-certificate.pem"
        password_file = directory / "password"
        if not password_file.exists():
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._make_certificate()
            password_file.write_text(secrets.token_hex(16))
        self.password = password_file.read_text()

    def _make_certificate(self) -> None:
        options = (
            "req -x509 -nodes -days 365 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
            f"-subj /CN={ADMIN} -addext subjectAltName=IP:{HOST}"
        )
        files = ["-keyout", str(self.key), "-out", str(self.certificate)]
        command = [program("openssl", "openssl"), *options.split(), *files]
        subprocess.run(command, check=True, capture_output=True)
        self.key_and_certificate.write_text(self.key.read_text() + self.certificate.read_text())
