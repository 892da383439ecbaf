"""Schemathesis, against a real server: no 500, and no reply outside the OpenAPI document."""

from collections import Counter

import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from live import service
from support import client_of, numbered

CHECKS = (
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
)
COLLECTIONS = {
    "tokens": ({}, [["a", "b", 0], [0]]),
    "texts": ({"kind": "text"}, [["tomatoes", "0"], []]),
    "vectors": ({"kind": "vector", "max_distance": 1}, [[[0], [1]], [[0]]]),
}


def _fill(http, name):
    chosen, sets = COLLECTIONS[name]
    if (
        http.put(f"/collections/{name}", json=chosen | {"auto_train": False}).json().get("count")
        == 0
    ):
        http.post("/containment/insert", json={"collection": name, "sets": numbered(sets)})


def _aim(case, name):
    """A name drawn at random would only ever get 404."""
    if "name" in (case.path_parameters or {}) and case.method != "PUT":
        case.path_parameters["name"] = name
    for fields in (case.body, case.query):
        searches = fields.get("searches") if isinstance(fields, dict) else None
        for request in searches if isinstance(searches, list) else [fields]:
            if isinstance(request, dict) and "collection" in request:
                request["collection"] = name


def _try(http, operation, mode, statuses):
    @settings(max_examples=settings().max_examples // 3)
    @given(operation.as_strategy(generation_mode=mode), st.sampled_from(list(COLLECTIONS)))
    def conforms(case, name):
        _fill(http, name)
        _aim(case, name)
        statuses[case.call_and_validate(checks=CHECKS, timeout=120).status_code] += 1

    conforms()


def _fields(node, path=""):
    """Each property and parameter, at any depth, with where it is."""
    if isinstance(node, dict):
        named = node.get("properties", {}) | {at["name"]: at for at in node.get("parameters", ())}
        yield from ((f"{path}/{name}", field) for name, field in named.items())
    if isinstance(node, dict | list):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _fields(inner, f"{path}/{key}")


def test_every_field_has_a_description(http):
    fields = dict(_fields(http.get("/openapi.json").json()))
    assert "/components/schemas/SearchRequest/exclude" in fields
    assert "/paths//collections/{name}/sets/get/limit" in fields
    assert [path for path, field in fields.items() if not field.get("description")] == []


def test_the_service_keeps_to_its_document(tmp_path, brief_training):
    statuses = Counter()
    with service(tmp_path) as url, client_of(url) as http:
        for found in schemathesis.openapi.from_url(f"{url}/openapi.json").get_all_operations():
            operation = found.ok()
            takes_input = operation.body or operation.path_parameters or operation.query
            for mode in list(schemathesis.GenerationMode)[: 2 if takes_input else 1]:
                _try(http, operation, mode, statuses)
    assert statuses[200] > 50 and statuses[422] > 50
