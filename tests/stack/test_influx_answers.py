"""A stand-in gives the answers that InfluxDB 1.6 cannot: 429, and those of 2.x and 3."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from railwatch.connectors.influx import Influx, WriteOutcome
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.servers import InfluxSettings

STORED = (204, "", {})
LINES = [f"m value={i} {i}" for i in range(1, 9)]


@pytest.fixture
def stand_in():
    """Set `.answer` to a function from a request's lines to (status, body, headers)."""
    state = SimpleNamespace(requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            lines = self.rfile.read(int(self.headers["Content-Length"])).decode().splitlines()
            state.requests.append((self.path, self.headers["Authorization"]))
            status, body, headers = state.answer(lines)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        state.influx = Influx(InfluxSettings(url=url, api="v2", org="rail co", token="t0ken"))
        yield state
        server.shutdown()


def v2_error(status, message):
    return status, {"code": "invalid", "message": message}, {}


def v3_error(message):
    fault = {"original_line": "…", "line_number": 1, "error_message": message}
    return 400, {"error": "parsing failed for write_lp endpoint", "data": fault}, {}


def test_the_v2_endpoint_gets_bucket_org_and_token(stand_in):
    stand_in.answer = lambda lines: STORED
    stand_in.influx.write(LINES)
    assert stand_in.requests == [("/api/v2/write?bucket=railwatch&org=rail+co", "Token t0ken")]


def test_retry_after_is_honoured_and_pauses_otherwise_grow_to_a_limit(stand_in):
    answers = [(429, "", {"Retry-After": "7"}), (503, "", {"Retry-After": "soon"})]
    answers += [(502, "<html>nginx</html>", {})] * 6 + [STORED]
    stand_in.answer = lambda lines: answers.pop(0)
    pauses, failures = [], []
    never_set = SimpleNamespace(wait=pauses.append)
    assert stand_in.influx.write(LINES, failures.append, never_set).stored == 8
    assert pauses == [7, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5]
    assert failures[0].endswith("Too Many Requests")
    assert failures[-1].endswith("Bad Gateway")


@pytest.mark.parametrize(
    "refusal",
    [
        v2_error(400, "unable to parse 'm value=3 3': invalid number"),
        v2_error(422, "failure writing points to database: partial write: invalid tag dropped=1"),
        v3_error("Expected at least one space character, got end of input"),
        (413, "<html>too large</html>", {}),
    ],
)
def test_the_refused_line_is_found_where_a_refusal_stores_nothing(stand_in, refusal):
    stored = []
    stand_in.answer = lambda lines: refusal if LINES[2] in lines else stored.extend(lines) or STORED
    outcome = stand_in.influx.write(LINES)
    assert [refused.line for refused in outcome.refused] == [LINES[2]]
    assert stored == LINES[:2] + LINES[3:]


@pytest.mark.parametrize(
    "wording",
    [
        "partial write: points beyond retention policy dropped={}",
        "partial write: dropped {0} points outside retention policy of duration 24h dropped={0}",
        "observed timestamp is outside of the retention period",
    ],
)
def test_points_beyond_retention_are_counted(stand_in, wording):
    def answer(lines):
        expired = set(lines) & set(LINES[:3])
        return v2_error(422, wording.format(len(expired))) if expired else STORED

    stand_in.answer = answer
    assert stand_in.influx.write(LINES[::-1]) == WriteOutcome(stored=5, beyond_retention=3)


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        (v2_error(401, "unauthorized access"), "influxdb.token"),
        (v2_error(403, "insufficient permissions for write"), "influxdb.token"),
        (v2_error(404, 'bucket "railwatch" not found'), "influxdb.database"),
        (v2_error(404, 'organization name "rail co" not found'), "influxdb.org"),
        (v2_error(400, "Please provide either orgID or org"), "influxdb.org"),
        (v2_error(422, "partial write: field type conflict: input field"), "type conflict"),
        (v3_error("invalid column type for column 'value'"), "invalid column type"),
        ((422, {"error": "Adding a new database would exceed limit of 5"}, {}), "exceed limit"),
        ((200, "<html>Sign in</html>", {}), "does not answer as InfluxDB.*influxdb.url"),
        ((302, "", {"Location": "/login"}), "influxdb.url"),
        ((400, "<html>blocked</html>", {}), "Bad Request"),
    ],
)
def test_a_fault_of_no_single_line_is_fatal_at_once(stand_in, answer, named):
    stand_in.answer = lambda lines: answer
    with pytest.raises(RailwatchError, match=named):
        stand_in.influx.write(LINES)
    assert len(stand_in.requests) == 1


@pytest.mark.parametrize("wording", ["writing requires points", "incoming write was empty"])
def test_check_passes_where_only_the_empty_body_is_refused(stand_in, wording):
    stand_in.answer = lambda lines: STORED if lines else v2_error(400, wording)
    stand_in.influx.check()
    assert len(stand_in.requests) == 1
