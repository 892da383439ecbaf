"""A program written against a release keeps working: no route, field, name or flag of it goes.

Each `surface-N.txt` is what `surface.py` printed for a release. Never write one again.
"""

import re
from pathlib import Path

import pytest

from surface import surface


@pytest.fixture(scope="module")
def now():
    return surface()


@pytest.fixture(params=sorted(Path(__file__).parent.glob("surface-*.txt")), ids=lambda at: at.stem)
def released(request):
    return set(request.param.read_text("utf-8").splitlines())


def gone(released, now):
    return sorted(line for line in released - now if not line.startswith("needs "))


def newly_needed(released, now):
    """What an old caller does not give. It never uses a new route, function or field."""
    needed = (line.removeprefix("needs ") for line in now - released if line.startswith("needs "))
    owner = re.compile(r"( request)?[ .](argument \d+|[^ .]+)$")
    return sorted(line for line in needed if owner.sub("", line) in released)


def test_nothing_released_has_gone(released, now):
    assert gone(released, now) == []


def test_nothing_more_is_asked_of_a_caller(released, now):
    assert newly_needed(released, now) == []


def test_a_break_is_noticed(released, now):
    assert gone(released, now - {"$ enfold search --within"}) == ["$ enfold search --within"]
    asked = ["$ enfold list argument 0", "POST /containment/search request.limit", "enfold.open x"]
    harmless = {"needs enfold.unheard_of x", "needs POST /containment/search request.new.x"}
    assert newly_needed(released, now | harmless | {f"needs {line}" for line in asked}) == asked
