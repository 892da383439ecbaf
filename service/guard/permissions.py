"""Which keys may call each route. One that is not listed here is the operator's alone.

Opening a route needs no filtering in the route itself: the engine shows a request only what its key
sees (`engine/access.py`). List it here, and add it to `tests/service/test_scoped_replies.py`.
"""

from enum import Enum, auto

from starlette.routing import Match
from starlette.types import Scope

from enfold.schema.errors import Forbidden
from enfold.service.guard.callers import Caller


class Need(Enum):
    READ = auto()  # any key
    READ_WHOLE = auto()  # a key without a filter, since all of a collection's sets shape the reply
    MONITOR = auto()  # a key that sees everything
    WRITE = auto()  # a key that writes; with a filter, it changes only what is its own
    MANAGE = auto()  # a key that writes and has no filter, since all sets share what changes
    OPERATOR = auto()


_OPENED = {
    Need.READ: (
        "POST /containment/search",
        "POST /containment/search/batch",
        "POST /containment/embed",
        "POST /containment/match",
        "POST /containment/review",
        "GET /collections",
        "GET /collections/{name}",
        "GET /collections/{name}/lexicon",
        "POST /collections/{name}/compare",
        "GET /collections/{name}/elements",
        "GET /collections/{name}/sets",
        "GET /collections/{name}/sets/{id}",
        "GET /collections/{name}/searches",
        "GET /collections/{name}/searches/{id}",
        "POST /page/details",
        "POST /page/document",
        "POST /page/matrix",
        "POST /page/doubts",
        "GET /page/set",
        "GET /page/fields",
        "GET /page/concepts",
        "GET /page/key",
        "POST /mcp",  # Each read that a tool makes comes through the guard again.
    ),
    Need.READ_WHOLE: ("POST /overlap/embed",),
    Need.MONITOR: ("GET /metrics",),
    Need.WRITE: (
        "POST /containment/insert",
        "POST /containment/update",
        "POST /containment/delete",
        "DELETE /collections/{name}/sets/{id}",
        "PUT /collections/{name}/searches/{id}",
        "DELETE /collections/{name}/searches/{id}",
        "PUT /collections/{name}/verdicts",
        "DELETE /collections/{name}/verdicts",
        "GET /collections/{name}/load",  # It shows the folders of a writer's files.
        "PUT /collections/{name}/load",
        "POST /page/preview",
        "POST /page/index",
        "POST /page/set",
        "POST /page/search",
    ),
    Need.MANAGE: (
        "PUT /collections/{name}",
        "PATCH /collections/{name}",
        "DELETE /collections/{name}",
        "POST /collections/{name}/rename",
        "POST /collections/{name}/train",
        "PUT /collections/{name}/lexicon",
        "DELETE /collections/{name}/lexicon",
        "POST /page/rule",
        "POST /page/rules",
        "POST /page/concepts",
    ),
}
NEEDS = {route: need for need, routes in _OPENED.items() for route in routes}
READS = frozenset({Need.READ, Need.READ_WHOLE})


def need_of(scope: Scope, path: str) -> Need:
    """Of the route that the router will choose. If there is none, any key may be told so."""
    method = scope["method"]
    if "{" not in path and (need := NEEDS.get(f"{method} {path}")):
        return need
    for route in scope["app"].routes:
        if route.matches(scope)[0] is Match.FULL:
            return NEEDS.get(f"{method} {getattr(route, 'path_format', '')}", Need.OPERATOR)
    return Need.READ


def check(caller: Caller, need: Need) -> None:
    """It goes by the route alone, so a refusal tells nothing of what is stored."""
    if need is Need.READ:
        return
    if need is Need.OPERATOR:
        raise Forbidden("Authorization: this needs the operator's key, ENFOLD_API_KEY")
    if need in (Need.WRITE, Need.MANAGE) and not caller.writes:
        raise Forbidden(
            "Authorization: this key only reads; writing needs ENFOLD_API_KEY or a key that writes"
        )
    if need is Need.MANAGE:
        caller.access.check_unfiltered("change what all of a collection's sets share")
    if need is Need.READ_WHOLE:
        caller.access.check_unfiltered("ask for what depends on all of a collection's sets")
    if need is Need.MONITOR and caller.access.is_scoped:
        raise Forbidden("Authorization: the metrics need a key that sees everything")
