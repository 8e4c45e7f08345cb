"""One request to InfluxDB 1.x, 2.x or 3, and what its answer says."""

from dataclasses import dataclass

import msgspec
from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from railwatch.connectors.tls import client_context
from railwatch.schemas.servers import InfluxSettings

TIMEOUTS_MS = (5_000, 60_000)  # to connect, and for each part of the answer
LONGEST_RETRY_AFTER_S = 3600
MAX_CAUSE_CHARACTERS = 400
NO_ANSWER = 0


@dataclass(frozen=True, slots=True)
class Answer:
    status: int  # NO_ANSWER where the connection failed
    body: bytes = b""
    cause: str = ""  # one printable line
    retry_after_s: float = 0.0

    @property
    def is_passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (NO_ANSWER, 408, 429) or self.status >= 500


class InfluxHttp:
    """influxdb-client's transport.

    Its `write_api` is not used: that needs /api/v2/write, which early 1.x servers lack, and in
    its default mode it returns normally when nothing was stored.
    """

    def __init__(self, settings: InfluxSettings) -> None:
        password, token = settings.password.get_secret_value(), settings.token.get_secret_value()
        uses_tls = settings.url.startswith("https:")
        self._client = InfluxDBClient(
            settings.url,
            token=f"{settings.username}:{password}" if settings.username else token,
            auth_basic=bool(settings.username),
            ssl_context=client_context("influxdb", settings.ca_file) if uses_tls else None,
        )

    def post(self, path: str, query: dict[str, str], content: bytes | dict[str, str]) -> Answer:
        """Sends line protocol, or a form. A failure is an answer too, and is never raised."""
        is_form = isinstance(content, dict)
        kind = "application/x-www-form-urlencoded" if is_form else "text/plain; charset=utf-8"
        try:
            response = self._client.api_client.call_api(
                path,
                "POST",
                query_params={key: value for key, value in query.items() if value},
                header_params={"Content-Type": kind},
                post_params=list(content.items()) if isinstance(content, dict) else None,
                body=None if is_form else content,
                _return_http_data_only=True,
                _preload_content=False,
                _request_timeout=TIMEOUTS_MS,
            )
            return Answer(response.status, response.data)
        except ApiException as error:
            if error.status == NO_ANSWER:  # how the library reports a TLS failure
                return Answer(NO_ANSWER, cause=printable(str(error.__context__)))
            cause = printable(_message(error.body) or str(error.reason))
            return Answer(error.status, error.body, cause, _seconds(error.retry_after))
        except HTTPError as error:
            origin = error.__cause__ or error.__context__ or error
            cause = getattr(origin, "strerror", None) or str(origin)
            return Answer(NO_ANSWER, cause=printable(cause))

    def close(self) -> None:
        self._client.api_client.rest_client.pool_manager.clear()
        self._client.close()


def printable(text: str) -> str:
    """A server's words on one short line. Both ends stay, since a cause may be at either."""
    text = "".join(c if c.isprintable() else " " for c in text.strip())
    if len(text) <= MAX_CAUSE_CHARACTERS:
        return text
    return f"{text[: MAX_CAUSE_CHARACTERS // 2]} … {text[-MAX_CAUSE_CHARACTERS // 2 :]}"


class _LineFault(msgspec.Struct):
    error_message: str = ""


class _ErrorBody(msgspec.Struct):
    error: str = ""  # 1.x and 3
    message: str = ""  # 2.x
    data: _LineFault | list[_LineFault] | None = None  # 3


def _message(body: bytes) -> str:
    try:
        parsed = msgspec.json.decode(body, type=_ErrorBody)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        text = body.decode(errors="replace")
        return "" if text.lstrip().startswith("<") else text  # a proxy's page says no more
    faults = [parsed.data] if isinstance(parsed.data, _LineFault) else parsed.data or []
    parts = [parsed.error, parsed.message, *(fault.error_message for fault in faults[:1])]
    return ": ".join(filter(None, parts))


def _seconds(retry_after: str | None) -> float:
    try:
        return min(Retry().parse_retry_after(retry_after or "0"), LONGEST_RETRY_AFTER_S)
    except InvalidHeader:
        return 0.0
