"""The commands that run the service."""

import shlex
from collections.abc import Iterator
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import urlencode

from typer import Option

from enfold.cli import operating, options
from enfold.cli.indexing import say_trained
from enfold.cli.searching import print_reply
from enfold.cli.terminal import progress_bars, say
from enfold.schema.collections import Settings
from enfold.schema.search import SearchRequest

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535)]

DEMO_POINTS = ["Python", "SQL", "German"]  # Names need no judge, so it is not downloaded.
DEMO_QUERY = ["aubergine", "tomaotes"]  # a regional name and a typo
DEMO_EXCLUSION = "dairy"


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Option(min=1, help="Processes that answer requests.")] = 1,
    allow_keyless: Annotated[
        bool, Option("--allow-keyless", help="Answer other machines without ENFOLD_API_KEY.")
    ] = False,
    data: options.Data = None,
    root_path: Annotated[
        str | None, Option(help="The path under which a proxy shows the service, such as /enfold.")
    ] = None,
    ray: options.Cluster = None,
    shards: options.Shards = None,
    replicas: options.Replicas = None,
) -> None:
    """Run the HTTP service.

    Example: ENFOLD_API_KEY=$(openssl rand -hex 24) enfold serve --host 0.0.0.0 --workers 2

    Example: enfold serve --ray auto --shards 4 --replicas 2
    """
    from enfold.engine.config import load, load_config
    from enfold.service import app
    from enfold.service.guard.policy import Policy

    policy = load(Policy, allow_keyless=allow_keyless or None, root_path=root_path)
    config = load_config(data=data, ray=ray, shards=shards, replicas=replicas)
    app.serve(config, policy, host, port, workers)


def mcp(database: options.Database) -> None:
    """Serve agents the Model Context Protocol, on standard input and output.

    Its tools only read. A running service offers the same ones at /mcp.

    Example: enfold mcp --data /srv/enfold-data

    Example: ENFOLD_API_KEY=KEY enfold mcp --url https://search.example.com
    """
    from enfold.agents.server import serve_standard_input

    serve_standard_input(database)


def _dishes() -> Iterator[dict[str, Any]]:
    for line in files("enfold.cli").joinpath("dishes.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            name, cuisine, ingredients = line.split("|")
            yield {"id": name, "elements": ingredients.split(","), "metadata": {"cuisine": cuisine}}


def _jobs() -> Iterator[dict[str, Any]]:
    for line in files("enfold.cli").joinpath("jobs.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            title, town, text = line.split("|")
            yield {"id": title, "text": f"# {title}\n\n{text}", "metadata": {"town": town}}


def demo(
    port: Port = 8000,
    serving: Annotated[bool, Option("--serve/--no-serve", help="Serve afterwards.")] = True,
    data: options.Data = None,
) -> None:
    """Index some made-up dishes and job adverts, search them, and serve them.

    Example: enfold demo --port 8080
    """
    from enfold.corpus.load import train_if_due

    say("Indexing a made-up sample of dishes. The first run downloads a 90 MB text model.")
    with options.opened(data, create=True) as database:
        if "demo-dishes" not in database.names():
            database.create("demo-dishes", Settings(kind="text", preset="ingredients"))
        dishes = database.collection("demo-dishes")
        with progress_bars() as progress:
            dishes.insert(_dishes(), progress=progress)
            training = train_if_due(dishes, progress)
        say_trained(training)
        print(f"\n$ enfold search demo-dishes {shlex.join(DEMO_QUERY)} --exclude {DEMO_EXCLUSION}")
        request = SearchRequest(
            collection=dishes.name, elements=DEMO_QUERY, exclude=[DEMO_EXCLUSION], explain=True
        )
        print_reply(database.search(request))
        jobs = database.create("demo-jobs", Settings(kind="document"))
        jobs.insert(_jobs())
        print(f"\n$ enfold search demo-jobs {shlex.join(DEMO_POINTS)} --limit 4")
        request = SearchRequest(collection=jobs.name, elements=DEMO_POINTS, limit=4)
        print_reply(database.search(request).model_copy(update={"next_cursor": None}))
        say(
            'Those points are names, which words decide. For one such as "no night shifts", the '
            "first search downloads a 370 MB judge."
        )
    if serving:
        link = urlencode(
            {"collection": "demo-dishes", "element": DEMO_QUERY, "exclude": DEMO_EXCLUSION},
            doseq=True,
        )
        jobs_link = urlencode({"collection": "demo-jobs", "element": DEMO_POINTS}, doseq=True)
        print(
            f"\nOpen http://127.0.0.1:{port}/?{link}\n"
            f"and http://127.0.0.1:{port}/?{jobs_link}\nor ask from another terminal:\n"
            f"  curl http://127.0.0.1:{port}/containment/search "
            "-H 'Content-Type: application/json' "
            """-d '{"collection": "demo-dishes", "elements": ["chicken", "soya sauce"]}'\n""",
            flush=True,
        )
        serve(port=port, data=data)


COMMANDS = (demo, serve, mcp, *operating.COMMANDS)
