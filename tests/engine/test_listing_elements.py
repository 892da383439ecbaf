"""The elements that a collection suggests for a text."""

import pytest

from support import numbered

TOOLS = [["Microsoft Excel", "Git"], ["Microsoft Excel", "excel-vba", "C++"], ["Unexcelled"]]


@pytest.mark.parametrize(
    ("like", "expected"),
    [
        ("excel", ["excel-vba", "Microsoft Excel", "Unexcelled"]),  # The last only resembles it.
        ("MICROSOFT e", ["Microsoft Excel"]),
        ("vba", ["excel-vba"]),
        ("c+", ["C++"]),
    ],
)
def test_a_token_is_suggested_by_the_start_of_any_word_in_any_case(db, like, expected):
    tools = db.create_collection("tools")
    tools.insert(numbered(TOOLS))
    assert [found.element for found in tools.elements(like)] == expected
