"""Fixtures for real Kafka, InfluxDB and Chromium.

Where one cannot be had its tests skip, or fail if CI=true. To save the servers' start-up, set
TEST_STACK (or TEST_SECURE_STACK) to the directory of a running stack, such as build/stack.
"""

import os
import shutil
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from deploy.provision import fresh_settings, remove
from deploy.server import Unavailable
from deploy.stack import LAYOUT_FILE, Stack, write_settings

MARKERS = {
    "stack": "servers",
    "secure_stack": "servers",
    "own_stack": "servers",
    "browser": "browser",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKERS.keys() & set(item.fixturenames):
            item.add_marker(MARKERS[fixture])


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}; with CI=true that is a failure", pytrace=False)
    pytest.skip(str(reason))


@contextmanager
def _new_stack(tmp_path_factory, secure=False):
    directory = tmp_path_factory.mktemp("stack")
    try:
        with Stack(directory, secure) as stack:
            yield stack
    except Unavailable as reason:
        unavailable(reason)
    shutil.rmtree(directory)


def _session_stack(tmp_path_factory, variable, secure):
    if directory := os.environ.get(variable):
        if not (Path(directory, LAYOUT_FILE).exists() and Stack(Path(directory)).kafka.pid):
            pytest.fail(f"{variable}: no stack is running in {directory}", pytrace=False)
        yield Stack(Path(directory))
    else:
        with _new_stack(tmp_path_factory, secure) as stack:
            yield stack


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """Kafka and InfluxDB, shared by all tests: never stop these."""
    yield from _session_stack(tmp_path_factory, "TEST_STACK", secure=False)


@pytest.fixture(scope="session")
def secure_stack(tmp_path_factory):
    """The same with TLS, passwords and an authorizer."""
    yield from _session_stack(tmp_path_factory, "TEST_SECURE_STACK", secure=True)


@pytest.fixture
def own_stack(tmp_path_factory):
    """Servers that this test may stop, kill and start again."""
    with _new_stack(tmp_path_factory) as stack:
        yield stack


@contextmanager
def temporary_settings(stack, partitions=2):
    """Settings with a new group, topics and database, which are removed afterwards."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    try:
        yield changed(fresh_settings(stack, name, partitions), worker={"http_port": 0})
    finally:
        remove(stack, name)


def changed(settings, **sections):
    """A validated copy with some keys replaced: `changed(settings, kafka={"group": "other"})`."""
    values = dict(settings)
    for name, keys in sections.items():
        values[name] = dict(values[name]) | keys if isinstance(keys, dict) else keys
    return type(settings).model_validate(values)


@pytest.fixture
def settings(stack):
    with temporary_settings(stack) as settings:
        yield settings


@pytest.fixture
def secure_settings(secure_stack):
    """As the administrator, over SASL_SSL and HTTPS."""
    with temporary_settings(secure_stack) as settings:
        yield settings


@pytest.fixture
def config_file(tmp_path):
    """`config_file(settings)` saves settings for a subprocess, and returns the path."""
    return lambda settings: write_settings(settings, tmp_path / f"{uuid.uuid4().hex[:8]}.toml")


@pytest.fixture(scope="module")  # Playwright holds this thread's event loop while it is open
def browser():
    """Playwright, driving the Chromium on PATH."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    chromium = next(filter(None, map(shutil.which, names)), None)
    if chromium is None:
        unavailable("chromium is not on PATH (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser
        browser.close()
