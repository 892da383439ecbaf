"""The manual and the OpenAPI document: their examples run, and they leave nothing out."""

import doctest
import re
import shlex
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer

import enfold
from enfold.cli import app
from enfold.engine.config import Config
from enfold.schema import collections, search, sets
from enfold.service.guard.policy import Policy
from enfold.service.routes.examples import EXAMPLES
from live import command, service
from support import ENFOLD, require

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
REFERENCE = PAGES["docs/reference.md"]
LIVE_GUIDE = "docs/keys.md"
COMMANDS = typer.main.get_command(app).commands
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A command with its continued lines and its here-document, and then its output.
_STEP = re.compile(
    r"^\$ ((?:.*\\\n)*(?:.*<<'(\w+)'.*\n(?:.*\n)*?\2|.*))\n((?:(?!\$ ).*\n)*)", re.MULTILINE
)


def blocks(text, *languages):
    return [block for block in _BLOCK.findall(text) if block[0] in languages]


def output_of(line):
    """A plain `enfold` command runs in this process, to save loading the model for each."""
    if line.startswith("enfold ") and not re.search(r"[|<>$;&*]", line):
        done = command(*shlex.split(line.replace("\\\n", ""))[1:])
    else:
        script = f'PATH={shlex.quote(str(Path(ENFOLD).parent))}:"$PATH"\n{line}'
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def run_console(block, patience=0):
    """For `patience` seconds, a `curl` that prints something else is run again."""
    steps = _STEP.findall(block)
    assert steps
    for line, _, expected in steps:
        deadline = time.monotonic() + patience * line.startswith("curl ")
        while True:
            status, printed = output_of(line)
            fits = doctest.OutputChecker().check_output(expected, printed, LOOSELY)
            if fits or time.monotonic() >= deadline:
                break
            time.sleep(0.2)
        assert fits and (status == 0 or "enfold: " in expected), f"{line}\n{printed}"


def run_pycon(block, names, page):
    test = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
    results = doctest.DocTestRunner(optionflags=LOOSELY).run(test, clear_globs=False)
    assert results.attempted and not results.failed
    return test.globs


@pytest.mark.parametrize(
    "page",
    [name for name in PAGES if blocks(PAGES[name], "pycon", "console") and name != LIVE_GUIDE],
)
def test_the_examples_run(page, tmp_path, monkeypatch, brief_training):
    monkeypatch.chdir(tmp_path)
    names = {}
    with service(tmp_path / "enfold-data") as url:
        text = PAGES[page].replace("http://127.0.0.1:8000", url)
        for language, block in blocks(text, "pycon", "console"):
            if language == "pycon":
                names = run_pycon(block, names, page)
            else:
                run_console(block)


def test_the_guide_follows_a_live_table(postgres, tmp_path, monkeypatch, brief_training):
    require(shutil.which("psql"), "psql")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENFOLD_SOURCE_URL", postgres.new_database())
    monkeypatch.setenv("ENFOLD_API_KEY", "operator")
    with service(tmp_path / "enfold-data") as url, ExitStack() as running:
        text, syncs = PAGES[LIVE_GUIDE].replace("http://127.0.0.1:8000", url), []
        for language, block in blocks(text, "sh", "console"):
            if language == "console":
                run_console(block, patience=120)
            elif block.startswith("enfold sync"):
                arguments = shlex.split(block.replace("\\\n", ""))[1:]
                syncs.append(running.enter_context(subprocess.Popen([ENFOLD, *arguments])))
                running.callback(syncs[-1].kill)
        assert [sync.poll() for sync in syncs] == [None]


def flags_of(name):
    parameters = COMMANDS[name].params
    return {
        "--help",
        *(flag for option in parameters for flag in (*option.opts, *option.secondary_opts)),
    }


@pytest.mark.parametrize("page", [*PAGES, *COMMANDS])
def test_the_commands_that_are_shown_exist(page):
    if page in COMMANDS:
        shown = command(page, "--help").stdout.partition("Examples:")[2].partition("\n\n")[0]
    else:
        inline = re.findall(r"`((?:enfold|make) [a-z][^`]*)`", PAGES[page])
        shown = "\n".join([*inline, *(block for _, block in blocks(PAGES[page], "sh"))])
    shown = shown.replace("\\\n", "")
    for name, rest in re.findall(r"(?<![\w/=-])enfold ([a-z]+)([^|#\n]*)", shown):
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= flags_of(name), f"enfold {name}{rest}"
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", shown, re.MULTILINE)) <= set(targets)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", _BLOCK.sub("", PAGES[page])):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]


def operations(http):
    paths = http.get("/openapi.json").json()["paths"]
    return {
        (method, path): operation for path in paths for method, operation in paths[path].items()
    }


def test_the_reference_has_exactly_the_routes(http):
    listed = set(re.findall(r"`(GET|PUT|POST|PATCH|DELETE) (/\S*)`", REFERENCE))
    unlisted = {("GET", "/"), ("GET", "/docs"), ("GET", "/openapi.json"), ("POST", "/mcp")}
    assert listed == {(method.upper(), path) for method, path in operations(http)} | unlisted


def test_every_route_has_an_example_that_works(http, brief_training):
    documented = operations(http)
    assert sorted(documented) == sorted((example.method, example.path) for example in EXAMPLES)
    http.put("/collections/cvs", json={"kind": "document"})
    http.post(
        "/containment/insert", json={"collection": "cvs", "sets": [{"id": "ada", "text": "MBA"}]}
    )
    for example in EXAMPLES:
        operation = documented[example.method, example.path]
        given = {"path": {}, "query": {}}
        for parameter in operation.get("parameters", ()):
            if "example" in parameter:
                given[parameter["in"]][parameter["name"]] = parameter["example"]
        body = operation.get("requestBody")
        reply = http.request(
            example.method,
            example.path.format(**given["path"]),
            params=given["query"],
            json=body and body["content"]["application/json"]["example"],
        )
        assert reply.status_code == 200, reply.text
        assert not re.search(r'"(hits|elements|sets|rows)":\[\]|"deleted":0', reply.text), example


def row_names(section):
    """The names in the first column of the tables under a heading of the reference."""
    text = re.search(rf"^#+ {section}\n(.*?)(?=^#|\Z)", REFERENCE, re.MULTILINE | re.DOTALL)[1]
    first_cells = re.findall(r"^\|([^|]*)\|", text, re.MULTILINE)
    return {name for cell in first_cells for name in re.findall(r"`([\w. ]*\w)", cell)}


def test_the_reference_has_exactly_the_fields():
    rules = set(collections.Rules.model_fields)
    assert row_names("Matching rules") == rules
    assert row_names("Collections") == set(collections.Settings.model_fields) - rules
    assert row_names("Sets") == set(sets.NewSet.model_fields)
    assert row_names("Searching") == set(search.SearchRequest.model_fields) - rules
    assert row_names("The reply") == {*enfold.SearchReply.model_fields, *enfold.Hit.model_fields}


def test_the_reference_names_every_field_of_every_body(http):
    schemas = http.get("/openapi.json").json()["components"]["schemas"]
    fields = {field for schema in schemas.values() for field in schema.get("properties", ())}
    assert {field for field in fields if not re.search(f'[`"]{field}[`"]', REFERENCE)} == set()


def test_the_reference_has_the_whole_library():
    methods = {name for facade in (enfold.Database, enfold.Collection) for name in vars(facade)}
    public = {name for name in methods if not name.startswith("_")}
    assert row_names("Python") == public | {
        "enfold.open",
        "enfold.connect",
        "enfold.connect_async",
        "Database",
        "Collection",
    }
    for name in enfold.__all__:
        exported = getattr(enfold, name)
        assert re.search(rf"`(enfold\.)?{name}[`(]", REFERENCE), name
        if isinstance(exported, type) and enfold.EnfoldError in exported.__mro__[1:]:
            assert f"| `{exported.code}` | `{name}` |" in REFERENCE


def test_the_reference_has_exactly_the_commands():
    rows = re.findall(r"^\| `enfold (\w+)[^|]*\|([^|]*)\|", REFERENCE, re.MULTILINE)
    listed = {name: "yes" in takes_url for name, takes_url in rows}
    assert listed == {name: "--url" in flags_of(name) for name in COMMANDS}


def test_the_docs_name_every_setting():
    settings = {
        f"ENFOLD_{name.upper()}" for model in (Config, Policy) for name in model.model_fields
    }
    assert settings - set(re.findall(r"ENFOLD_\w+", "".join(PAGES.values()))) == set()
