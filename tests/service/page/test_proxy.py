"""The page, /docs, the clients and the guard behind a real nginx that rewrites Host."""

import pytest
from playwright.sync_api import expect

import enfold
from live import command, service
from nginx_server import documented_location, proxying
from support import client_of

from .browsing import add, shows

ODD_ID = "a/b//../ü?#%2F"


def locations(url):
    """The manual's block, which keeps the prefix, and the shortest one that takes a prefix off."""
    return documented_location(url) + f"location /cut/ {{ proxy_pass {url}/; }}"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with (
        service(tmp_path_factory.mktemp("data"), allow_keyless=True, root_path="/enfold/") as url,
        client_of(url),
        proxying(locations(url)) as http,
        enfold.connect(f"{http.base_url}/enfold") as db,
    ):
        db.create_collection("baskets").insert([{"id": ODD_ID, "elements": ["milk", "eggs"]}])
        yield http


@pytest.mark.parametrize(("host", "prefix"), [("127.0.0.1", "enfold"), ("proxy.test", "cut")])
def test_the_page_and_the_docs_work_with_nothing_from_elsewhere(proxy, browser, host, prefix):
    base, asked, faults = f"http://{host}:{proxy.base_url.port}/{prefix}", [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.goto(base)
        add(page, "milk")
        shows(page, ODD_ID)
        page.get_by_role("link", name="API").click()
        page.locator(".opblock-summary [data-path='/containment/search']").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text(ODD_ID)
    assert faults == [] and all(url.startswith(base) for url in asked)


def test_another_sites_page_still_cannot_write(proxy, browser):
    attempts = """async (url) => {
        const body = JSON.stringify({collection: "baskets", sets: [{id: 2, elements: []}]});
        const upload = {filename: "a.txt", mode: "add", collection: "baskets"};
        const json = {"Content-Type": "application/json"};
        const sent = (path, how) => fetch(url + path, {method: "POST", ...how});
        await Promise.allSettled([
            sent("containment/insert", {body, headers: {...json, "X-Requested-With": "Enfold"}}),
            sent("containment/insert", {body, headers: json}),
            sent(`page/index?asked=${JSON.stringify(upload)}`, {body: "a b"}),
        ]);
    }"""
    with browser.new_context() as context:
        page, port = context.new_page(), proxy.base_url.port
        page.goto(f"http://other.test:{port}/")  # nginx's own page
        page.evaluate(attempts, f"http://proxy.test:{port}/enfold/")
    assert proxy.get("/enfold/collections/baskets").json()["count"] == 1


def test_the_clients_work_under_the_prefix(proxy):
    with enfold.connect(f"{proxy.base_url}/enfold/") as db:
        assert db.collection("baskets").get(ODD_ID).elements == ["milk", "eggs"]
    assert ODD_ID in command("search", "baskets", "milk", "--url", f"{proxy.base_url}/cut").stdout
    assert proxy.get("/enfold/openapi.json").json()["servers"] == [{"url": "/enfold"}]


def test_keys_guard_the_same_routes_with_and_without_the_prefix(tmp_path):
    keys = {"api_key": "full", "read_key": "reading"}
    with service(tmp_path, root_path="/enfold", **keys) as url, client_of(url) as http:
        for prefix in ("/enfold", ""):
            for path in ("/", "/docs", "/static/main.js", "/readyz"):
                assert http.get(prefix + path).status_code == 200
            assert http.get(f"{prefix}/collections").status_code == 401
            reading = {"headers": {"Authorization": "Bearer reading"}, "json": {"searches": []}}
            assert http.post(f"{prefix}/containment/search/batch", **reading).status_code == 200
            assert http.post(f"{prefix}/containment/insert", **reading).status_code == 403


def test_a_prefix_must_be_a_plain_path(tmp_path):
    done = command("serve", "--root-path", "https://a.example/b", "--data", tmp_path)
    assert done.returncode and "ENFOLD_ROOT_PATH" in done.stderr
