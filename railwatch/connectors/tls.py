"""TLS for every client. The server's certificate and name are always verified."""

import ssl
from pathlib import Path

from railwatch.schemas.errors import RailwatchError


def client_context(
    section: str, ca_file: Path | None, cert_file: Path | None = None, key_file: Path | None = None
) -> ssl.SSLContext:
    """Trusts `ca_file`, or else the system's authorities. Errors name the keys of `section`."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise RailwatchError(f"{section}.ca_file: {ca_file}: {_cause(error)}") from None
    if cert_file:
        try:
            # Without a password, OpenSSL would wait at the terminal for an encrypted key's.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            keys = f"{section}.cert_file and {section}.key_file"
            raise RailwatchError(f"{keys}: {_cause(error)}, or the key is encrypted") from None
    return context


def _cause(error: OSError) -> str | None:
    return "not a usable PEM file" if isinstance(error, ssl.SSLError) else error.strerror
