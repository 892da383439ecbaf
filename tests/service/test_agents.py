"""The official MCP client, against /mcp and against `enfold mcp`."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import mcp
import pytest
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client

import enfold
from enfold.agents.brevity import MAX_BYTES
from live import service
from support import ENFOLD, client_of

ODD_ID = "../a b/?c#é%2F"
DISHES = [
    {"id": "omelette", "elements": ["eggs", "butter"], "metadata": {"tenant": "acme"}},
    {"id": ODD_ID, "elements": ["eggs", "milk", "flour"], "metadata": {"tenant": "acme"}},
    {"id": "secret", "elements": ["eggs", "truffle"], "metadata": {"tenant": "rival"}},
]
TEXT = "You will write Python here. Java is not needed."
BULKY = {f"field {number}": {"id": "é" * 2000} for number in range(60)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with enfold.open(folder := tmp_path_factory.mktemp("agents")) as db:
        db.create_collection("dishes").insert(DISHES)
        db.create_collection("jobs", kind="document").insert([{"id": "coder", "text": TEXT}])
        bulky = [
            {"id": id, "elements": ["a"], "metadata": {"a": ["x" * 900] * 4}} for id in range(30)
        ]
        bulky.append({"id": "huge", "elements": ["a", *range(5000)], "metadata": BULKY})
        db.create_collection("bulky", auto_train=False).insert(bulky)
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with service(folder, api_key="full", read_key="reading", max_text_length=100) as url:
        yield url


@contextmanager
def connected(server, **options):
    """Yields a function that calls a tool. It gives the reply, or the text of an error."""

    def call(tool, **arguments):
        result = portal.call(client.call_tool, tool, arguments)
        [content] = result.content
        assert len(content.text.encode()) <= MAX_BYTES
        assert result.is_error or json.loads(content.text) == result.structured_content
        return content.text if result.is_error else result.structured_content

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp.Client(server, **options)) as client,
    ):
        call.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}
        yield call


def over_http(url, key, **options):
    http = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=120
    )
    return connected(streamable_http_client(f"{url}/mcp", http_client=http), **options)


def over_stdio(*flags, **variables):
    arguments, variables = ["mcp", *map(str, flags)], os.environ | variables
    return connected(mcp.StdioServerParameters(command=str(ENFOLD), args=arguments, env=variables))


@pytest.fixture(scope="module")
def call(url):
    with over_http(url, "reading") as call:
        yield call


WAYS = {
    "http": lambda url, folder: over_http(url, "reading"),
    "http with a handshake": lambda url, folder: over_http(url, "reading", mode="legacy"),
    "stdio": lambda url, folder: over_stdio("--data", folder),
    "stdio to a service": lambda url, folder: over_stdio("--url", url, ENFOLD_API_KEY="reading"),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_official_client_calls_each_tool(url, folder, way):
    with WAYS[way](url, folder) as call:
        assert list(call.tools) == ["list_collections", "search", "get", "elements", "review"]
        assert all(tool.annotations.read_only_hint for tool in call.tools.values())
        dishes = call("list_collections")["collections"][1]
        assert (dishes["name"], dishes["count"]) == ("dishes", 3)
        assert dishes["example"]["metadata"] == {"tenant": "acme"}
        found = call("search", collection="dishes", elements=["eggs", "milk"], max_missing=1)
        assert [hit.get("unmatched") for hit in found["hits"]] == [None, ["milk"], ["milk"]]
        assert call("get", collection="dishes", id=ODD_ID) == DISHES[1] | {"length": 3}
        assert call("get", collection="jobs", id="coder", start=28)["text"] == TEXT[28:]
        listed = call("elements", collection="dishes", like="eg", filter={"tenant": "acme"})
        assert listed == {"elements": [{"element": "eggs", "count": 2}]}
        [row] = call("review", collection="jobs", points=["Python", "Java", "Rust"])["rows"]
        assert [one["verdict"] for one in row["points"]] == ["met", "contradicted", "not_stated"]
        assert row["points"][1]["evidence"] == [{"start": 28, "end": 47, "text": TEXT[28:]}]
        assert call("get", collection="dishes", id="none").startswith("not_found: id:")
        assert "limt: there is no such field" in call("elements", collection="dishes", limt=1)


def test_a_document_s_hit_has_verdicts_and_evidence(call):
    [hit] = call("search", collection="jobs", elements=["Python", "Java"])["hits"]
    said = [(one["verdict"], one["evidence"][0]["text"]) for one in hit["points"]]
    assert said == [("met", TEXT[:27]), ("contradicted", TEXT[28:])] and "matches" not in hit


def test_the_tools_are_described_as_the_api_is(call, url):
    with client_of(url) as http:
        documented = http.get("/openapi.json").json()["components"]["schemas"]["SearchRequest"]
    for name, field in call.tools["search"].input_schema["properties"].items():
        assert field["description"] == documented["properties"][name]["description"]
    for tool in call.tools.values():
        assert all(field["description"] for field in tool.input_schema["properties"].values())
        assert "$ref" not in json.dumps(tool.input_schema)


def test_replies_are_short_and_their_pages_skip_nothing(call):
    ids, page = [], {"next_cursor": None}
    while "next_cursor" in page:
        asked = {"limit": 10_000, "cursor": page["next_cursor"], "include_elements": True}
        page = call("search", collection="bulky", elements=["a"], **asked)
        ids += [hit["id"] for hit in page["hits"]]
    assert ids == [*map(str, range(30)), "huge"]
    assert page["hits"][-1]["elements"][-1].endswith(" more)")
    elements, part = [], {"next_start": 0}
    while "next_start" in part:
        part = call("get", collection="bulky", id="huge", start=part["next_start"])
        elements += part["elements"]
    assert elements == ["a", *map(str, range(5000))]
    assert 100 < len(call("elements", collection="bulky", limit=1000)["elements"]) < 1000
    first = call("list_collections", limit=2)
    [last] = call("list_collections", cursor=first["next_cursor"])["collections"]
    assert last["name"] == "jobs"


def test_keys_origins_and_limits_hold(call, url, tmp_path):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert "ENFOLD_MAX_TEXT_LENGTH" in call("search", collection="dishes", elements=["x" * 101])
    with client_of(url) as http:
        assert http.post("/mcp", json=listing).status_code == 401
    with service(tmp_path, root_path="/under") as keyless, client_of(keyless) as http:
        for header in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
            assert http.post("/mcp", json=listing, headers=header).status_code == 403
        with over_http(f"{keyless}/under", "none") as call:
            assert call("list_collections") == {"collections": []}


def test_a_scoped_key_sees_only_its_own(url):
    with enfold.connect(url, key="full") as db:
        made = db.create_key("acme", collections=["dishes"], filter={"tenant": "acme"})
        with over_http(url, made.key, mode="legacy") as call:
            [dishes] = call("list_collections")["collections"]
            found = call("search", collection="dishes", elements=["eggs", "truffle"], max_missing=1)
            assert dishes["count"] == found["total"] == 2
            assert found["unknown"] == [{"element": "truffle"}]
            assert call("elements", collection="dishes", like="tru") == {"elements": []}
            assert call("get", collection="dishes", id="secret").startswith("not_found")
            assert call("get", collection="jobs", id="coder").startswith("not_found")
            db.delete_key(made.id)
            with pytest.raises(mcp.MCPError):
                call("list_collections")


def test_the_budget_of_a_request_holds(folder):
    with service(folder, max_work_bytes=20_000) as url, over_http(url, "none") as call:
        assert call("get", collection="bulky", id="huge").startswith("too_costly: ")


def test_nothing_else_imports_the_package():
    imports = "import sys, enfold.cli, enfold.service.app; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", imports]).returncode == 0
