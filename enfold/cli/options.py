"""Arguments and options that several commands share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from enfold.backend import Backend, CollectionBackend
from enfold.cli.flags import Opened
from enfold.schema.base import Named, parse
from enfold.schema.errors import InvalidInput

if TYPE_CHECKING:
    from enfold.engine.database import LocalDatabase


def checked_name(name: str | None) -> str | None:
    return None if name is None else parse(Named, {"name": name}).name


Name = Annotated[
    str, Argument(metavar="COLLECTION", help="The collection's name.", callback=checked_name)
]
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
AnyOf = Annotated[list[str] | None, Option(help="One more element, met by any of these: 'A|B'.")]
Require = Annotated[
    list[str] | None, Option(help="One more element, which no hit may lack: A or 'A|B'.")
]
AsJson = Annotated[bool, Option("--json", help="Print the HTTP reply.")]
Limit = Annotated[int, Option(help="How many to show.")]
CursorText = Annotated[str | None, Option(help="Go on from a reply's next_cursor.")]


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def has_database(data: Path | None) -> bool:
    from enfold.engine.config import load_config

    config = load_config(data=data)
    return config.database_url is not None or config.data.expanduser().exists()


@contextmanager
def opened(data: Path | None, create: bool = False, **settings: Any) -> Iterator["LocalDatabase"]:
    from enfold.engine.config import load_config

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


def reached(data: Data = None, url: Url = None) -> AbstractContextManager[Backend]:
    """The service at `url` if there is one, and otherwise the data folder."""
    if url is None:
        return opened(data)
    if data is not None:
        raise InvalidInput("--url: a service has its own data; leave out --data or --url")
    from enfold.remote import RemoteDatabase
    from enfold.transport import Transport

    # A person is waiting, and can stop a long request or repeat a failed one.
    return closing(RemoteDatabase(Transport(url, key=None, timeout=None, retries=1)))


@contextmanager
def _reached_collection(
    collection: Name, data: Data = None, url: Url = None
) -> Iterator[CollectionBackend]:
    with reached(data, url) as database:
        yield database.collection(collection)


Database = Annotated[Backend, Opened(reached)]
Collection = Annotated[CollectionBackend, Opened(_reached_collection)]
