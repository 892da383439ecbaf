"""One browser and one service for all the tests of the page."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import enfold
from live import service
from support import require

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


@pytest.fixture(scope="package")
def url(tmp_path_factory):
    with service(tmp_path_factory.mktemp("data")) as url, enfold.connect(url) as db:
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
