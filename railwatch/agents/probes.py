"""Serves /live, /ready and /metrics from a thread, so that they answer when the agents don't."""

import errno
import logging
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import WorkerSettings

log = logging.getLogger(__name__)


def serve_probes(
    settings: WorkerSettings, registry: CollectorRegistry, troubles: dict[str, Callable[[], str]]
) -> None:
    """`troubles` gives, for each path, what is wrong; nothing if all is well."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            if self.path == "/metrics":
                self._answer(200, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif self.path in troubles:
                trouble = troubles[self.path]()
                self._answer(503 if trouble else 200, f"{trouble or 'ok'}\n".encode())
            else:
                self._answer(404, b"try /live, /ready or /metrics\n")

        def _answer(
            self, status: int, body: bytes, content_type: str = "text/plain; charset=utf-8"
        ) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    host, port = settings.http_host, settings.http_port
    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        if error.errno != errno.EADDRINUSE or "http_port" in settings.model_fields_set:
            raise RailwatchError(
                f"cannot serve probes on {host}:{port}: {error.strerror}; "
                "check worker.http_host and worker.http_port"
            ) from None
        # A second worker on one host should start with the same settings as the first.
        server = ThreadingHTTPServer((host, 0), Handler)
    log.info("probes and metrics on http://%s:%d", host, server.server_port)
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
