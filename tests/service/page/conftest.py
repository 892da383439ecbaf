"""One browser and one service for all the tests of the page."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import enfold
from live import service
from nginx_server import NGINX, documented_location, proxying
from postgres_server import PG_CTL
from support import client_of, require

from .browsing import QUIET, add_shared

PATIENCE_MS = 120_000  # A first search compiles kernels.
# Browsers send no Sec-Fetch headers over plain HTTP to a name other than localhost.
NAMES = ["--host-resolver-rules=MAP *.test 127.0.0.1", "--no-proxy-server"]


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET + NAMES)
        yield launched
        launched.close()


@contextmanager
def deployed(folder, postgres):
    """The address of a service on PostgreSQL, behind nginx under a prefix."""
    settings = {"database_url": postgres.new_database(), "root_path": "/enfold"}
    with (
        service(folder, allow_keyless=True, **settings) as url,
        client_of(url),
        proxying(documented_location(url)) as proxy,
    ):
        yield f"{proxy.base_url}/enfold"


@pytest.fixture(scope="package")
def url(tmp_path_factory, request):
    """On PostgreSQL behind nginx, where both are installed. A test's own service is on SQLite."""
    folder, can_deploy = tmp_path_factory.mktemp("data"), PG_CTL and NGINX
    serving = (
        deployed(folder, request.getfixturevalue("postgres")) if can_deploy else service(folder)
    )
    with serving as url, enfold.connect(url) as db:
        add_shared(db)
        yield url


@pytest.fixture
def db(url):
    """What a test adds to the service is dropped after it."""
    with enfold.connect(url) as database:
        shared = {info.name for info in database.collections()}
        yield database
        for name in {info.name for info in database.collections()} - shared:
            database.drop_collection(name)


@pytest.fixture(scope="package")
def tab(browser):
    """Kept between tests, since a new one starts a process and compiles the scripts again."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


@pytest.fixture
def page(tab):
    """It must raise no error, break no rule of its policy, and ask nothing of another origin."""
    faults, origins = [], set()
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda said: "Failed to load" in said.text or faults.append(said.text),
        "request": lambda request: origins.add(request.url.split("/")[2]),
    }
    tab.set_viewport_size({"width": 1280, "height": 900})
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    tab.unroute_all()
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == [] and len(origins) == 1
