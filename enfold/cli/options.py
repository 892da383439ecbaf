"""Arguments and options that several commands share."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from enfold.schema.errors import InvalidInput

if TYPE_CHECKING:
    from enfold.backend import Backend
    from enfold.engine.database import LocalDatabase

Name = Annotated[str, Argument(metavar="COLLECTION", help="The collection's name.")]
Data = Annotated[
    Path | None, Option(help="The data folder. Default: ENFOLD_DATA, or ./enfold-data.")
]
Url = Annotated[
    str | None,
    Option(help="Use this running service instead, with ENFOLD_API_KEY or ENFOLD_READ_KEY if set."),
]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Keep the index on this Ray cluster: HOST:PORT or auto."),
]
Shards = Annotated[int | None, Option(min=1, max=1024, help="With --ray: how many to cut it into.")]
Replicas = Annotated[
    int | None, Option(min=1, max=16, help="Of each shard, on different nodes. Default: 1.")
]
AsJson = Annotated[bool, Option("--json", help="Print the HTTP reply.")]
Limit = Annotated[int, Option(help="How many to show.")]
CursorText = Annotated[str | None, Option(help="Go on from a reply's next_cursor.")]


def _rule(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Matching rules", show_default=False)


MinSimilarity = Annotated[float | None, _rule(help="The least cosine that matches.")]
MaxDistance = Annotated[float | None, _rule(help="The greatest distance that matches.")]
OneToOne = Annotated[bool | None, _rule(help="Each element needs a partner of its own.")]
MatchWords = Annotated[
    Literal["auto", "any", "head", "suffix", "off"] | None,
    _rule(help="How texts match by their words."),
]
StrictTerms = Annotated[bool | None, _rule(help="Numbers and negations must agree.")]
Typos = Annotated[bool | None, _rule(help="A misspelt word matches its right spelling.")]
Lexicons = Annotated[list[str] | None, _rule("--lexicon", help="A built-in one: food or tech.")]
IgnoreAmounts = Annotated[bool | None, _rule(help="Amounts and remarks do not count.")]
Aliases = Annotated[list[str] | None, _rule("--alias", help="Elements that match: A=B.")]
NeverMatch = Annotated[list[str] | None, _rule(help="Two elements that never match: A=B.")]


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _groups(written: list[str] | None) -> list[list[str]] | None:
    """An empty text stands for no group, so that a list can be cleared."""
    for group in written or ():
        if group and "=" not in group:
            raise InvalidInput(f"--alias and --never-match take A=B, not {group!r}")
    return [group.split("=") for group in written if group] if written else None


def from_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InvalidInput(f"{what}; {text!r} is not JSON") from None


def _check_name(name: str | None) -> None:
    from enfold.schema.base import Named, parse

    if name is not None:
        parse(Named, {"name": name})


def has_database(data: Path | None) -> bool:
    from enfold.engine.config import load_config

    config = load_config(data=data)
    return config.database_url is not None or config.data.expanduser().exists()


@contextmanager
def opened(
    data: Path | None, name: str | None = None, create: bool = False, **settings: Any
) -> Iterator["LocalDatabase"]:
    """The database that holds, or is to hold, the collection `name`."""
    from enfold.engine.config import load_config

    _check_name(name)
    config = load_config(data=data, **settings)
    if not create and not has_database(data):
        raise InvalidInput(
            f"--data: there is no folder {config.data}; name the right one, "
            "or run `enfold index` first"
        )
    from enfold.engine.compiling.ahead import compile_when_needed
    from enfold.engine.opening import open_database

    compile_when_needed(config)
    with closing(open_database(config)) as database:
        yield database


def reached(
    data: Path | None, url: str | None, name: str | None = None, create: bool = False
) -> AbstractContextManager["Backend"]:
    """The service at `url` if there is one, and otherwise what `opened` gives."""
    if url is None:
        return opened(data, name, create)
    if data is not None:
        raise InvalidInput("--url: a service has its own data; leave out --data or --url")
    from enfold.remote import RemoteDatabase

    _check_name(name)
    # A person is waiting, and can stop a long request or repeat a failed one.
    return closing(RemoteDatabase(url, key=None, timeout=None, retries=1))


def rules(arguments: dict[str, Any]) -> dict[str, Any]:
    """The matching rules among a command's arguments, as a request has them."""
    from enfold.schema.collections import RULE_NAMES

    found = {name: arguments.get(name) for name in RULE_NAMES}
    found["lexicons"] = list(filter(None, found["lexicons"])) if found["lexicons"] else None
    return given(**found | {name: _groups(found[name]) for name in ("aliases", "never_match")})
