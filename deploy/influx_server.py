"""One InfluxDB 1.x server, run from the influxd on PATH."""

import json
import ssl
from base64 import b64encode
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import tomli_w

from deploy.credentials import ADMIN, USER, Credentials
from deploy.server import HOST, Server, program
from railwatch.schemas.servers import InfluxSettings


class InfluxServer(Server):
    """With credentials, it speaks HTTPS and asks for a password."""

    def __init__(self, directory: Path, ports: list[int], credentials: Credentials | None) -> None:
        super().__init__(directory, ports[0])
        self.rpc_port = ports[1]
        self._credentials = credentials

    def settings(self, username: str = ADMIN) -> InfluxSettings:
        if not self._credentials:
            return InfluxSettings(url=f"http://{HOST}:{self.port}")
        return InfluxSettings.model_validate(
            {
                "url": f"https://{HOST}:{self.port}",
                "username": username,
                "password": self._credentials.password,
                "ca_file": self._credentials.certificate,
            }
        )

    def execute(self, influxql: str) -> None:
        """Runs a statement such as CREATE or GRANT, as the administrator."""
        answer = json.loads(self._request("POST", f"/query?{urlencode({'q': influxql})}"))
        for result in answer.get("results", [answer]):
            if "error" in result:
                raise ValueError(f"InfluxDB refused a statement: {result['error']}")

    def wait_until_ready(self) -> None:
        super().wait_until_ready()
        if self._credentials:
            password = f"WITH PASSWORD '{self._credentials.password}'"
            self.execute(f'CREATE USER "{ADMIN}" {password} WITH ALL PRIVILEGES')
            self.execute(f'CREATE USER "{USER}" {password}')

    def _prepare(self) -> list[str]:
        http: dict[str, Any] = {
            "bind-address": f"{HOST}:{self.port}",
            "log-enabled": False,
            "pprof-enabled": False,
        }
        if self._credentials:
            http |= {
                "auth-enabled": True,
                "https-enabled": True,
                "https-certificate": str(self._credentials.certificate),
                "https-private-key": str(self._credentials.key),
            }
        config = {
            "reporting-disabled": True,  # InfluxData's builds read this key
            "reporting-enabled": False,  # and Debian's this one
            "bind-address": f"{HOST}:{self.rpc_port}",
            "meta": {"dir": str(self.directory / "meta")},
            "data": {
                "dir": str(self.directory / "data"),
                "wal-dir": str(self.directory / "wal"),
                "query-log-enabled": False,
            },
            "monitor": {"store-enabled": False},
            "http": http,
        }
        path = self.directory / "influxdb.conf"
        path.write_text(tomli_w.dumps(config))
        return [program("influxd", "influxdb"), "run", "-config", str(path)]

    def _is_ready(self) -> bool:
        try:
            self._request("GET", "/ping")
        except (OSError, HTTPException):
            return False
        return True

    def _request(self, method: str, path: str) -> bytes:
        connection = HTTPConnection(HOST, self.port, timeout=60)
        headers = {}
        if self._credentials:
            context = ssl.create_default_context(cafile=self._credentials.certificate)
            connection = HTTPSConnection(HOST, self.port, timeout=60, context=context)
            login = b64encode(f"{ADMIN}:{self._credentials.password}".encode()).decode()
            headers["Authorization"] = f"Basic {login}"
        try:
            connection.request(method, path, headers=headers)
            return connection.getresponse().read()
        finally:
            connection.close()
