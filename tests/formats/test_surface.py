"""A program written against a release keeps working: no route, field, name or flag of it goes,
unless CHANGELOG.md names it in a sentence that starts with "Removed:".

Each `surface-N.txt` is what `surface.py` printed for a release. Never write one again.
"""

import re
from pathlib import Path

import pytest

from surface import surface

SURFACES = sorted(Path(__file__).parent.glob("surface-*.txt"))


@pytest.fixture(scope="module")
def now():
    return surface()


@pytest.fixture(params=SURFACES, ids=lambda at: at.stem)
def released(request):
    return set(request.param.read_text("utf-8").splitlines())


def gone(released, now):
    lines = (line for line in released - now if not line.startswith("needs "))
    return sorted(line for line in lines if not names_in(line) & announced())


def announced():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    sentences = re.findall(r"^- Removed: (.*?`)\.\s", changelog, re.MULTILINE | re.DOTALL)
    return set(re.findall(r"`([^`]+)`", " ".join(sentences)))


def names_in(line):
    return set(re.split(r"[ .]", line))


def newly_needed(released, now):
    """What an old caller does not give. It never uses a new route, function or field."""
    needed = (line.removeprefix("needs ") for line in now - released if line.startswith("needs "))
    owner = re.compile(r"( request)?[ .](argument \d+|[^ .]+)$")
    return sorted(line for line in needed if owner.sub("", line) in released)


def test_nothing_released_has_gone(released, now):
    assert gone(released, now) == []


def test_what_the_changelog_removes_was_released_and_has_gone(now):
    released = " ".join(path.read_text("utf-8") for path in SURFACES).replace("\n", " ")
    assert announced() <= names_in(released) - names_in(" ".join(now))


def test_nothing_more_is_asked_of_a_caller(released, now):
    assert newly_needed(released, now) == []


def test_a_break_is_noticed(released, now):
    assert gone(released, now - {"$ enfold search --within"}) == ["$ enfold search --within"]
    asked = ["$ enfold list argument 0", "POST /containment/search request.limit", "enfold.open x"]
    harmless = {"needs enfold.unheard_of x", "needs POST /containment/search request.new.x"}
    assert newly_needed(released, now | harmless | {f"needs {line}" for line in asked}) == asked
