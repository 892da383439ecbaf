import pytest
from hypothesis import given
from hypothesis import strategies as st

from enfold.engine.kinds.documents.splitting import MOST_CHARACTERS, units_of

NOTES = """\
# Release notes

Dr. Ames cut start-up from 3.5 s to 1 s, e.g. on small laptops. This paragraph was
wrapped by an editor. See [the guide](https://example.org/a.b) for **more**.
- Faster search
- Fewer crashes, which
  took a while
1. [x] Numbered too
> Quoted advice.

| name | price |
|---|---|
| tea | 3 |

```python
import this
print(1)
```
Shopping
Green beans
• Olive oil
"""


def passages(text, split="sentences", fits=lambda passage: True):
    return [text[slice(*unit.span)] for unit in units_of(text, split, fits)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_markdown_and_plain_lists_split_where_a_reader_would(newline):
    found = passages(NOTES.replace("\n", newline))
    assert [" ".join(passage.split()) for passage in found] == [
        "Release notes",
        "Dr. Ames cut start-up from 3.5 s to 1 s, e.g. on small laptops.",
        "This paragraph was wrapped by an editor.",
        "See [the guide](https://example.org/a.b) for **more**.",
        "Faster search",
        "Fewer crashes, which took a while",
        "Numbered too",
        "Quoted advice.",
        "| name | price |",
        "| tea | 3 |",
        "import this",
        "print(1)",
        "Shopping",
        "Green beans",
        "Olive oil",
    ]


def test_the_model_reads_no_markup():
    [unit] = units_of(
        "See [the guide](https://example.org/a) <b>now</b>, <name>.", "sentences", bool
    )
    assert unit.read.split() == ["See", "the", "guide", "now", ",", "<name>."]


def test_each_split_gives_its_own_passages():
    text = "We bake bread, buns and cakes. Come early."
    assert passages(text, "paragraphs") == [text]
    assert passages(text, "clauses") == [text[:30], "We bake bread", "buns", "cakes.", text[31:]]
    first, second = units_of(text, "phrases", bool)
    phrases = [first.read[slice(*span)] for span in first.phrases]
    assert phrases == ["We bake bread", "bread, buns and cakes"]
    assert second.phrases == []
    assert passages("今天下雨。明天晴。") == ["今天下雨。", "明天晴。"]


@pytest.mark.parametrize("text", ["word " * 3000, "x" * 9000, "[" * 9000 + "a", "<a " * 3000])
def test_a_passage_that_is_too_long_is_cut_and_nothing_is_lost(text):
    found = passages(text, "phrases")
    assert max(map(len, found)) <= MOST_CHARACTERS
    assert sum(map(str.isalpha, "".join(found))) == sum(map(str.isalpha, text))


@given(
    st.lists(st.sampled_from([*"ab É😀漢.!?,\n\r\t\0-#*|`", ". ", "\n\n", "and", "e.g."])).map(
        "".join
    ),
    st.sampled_from(["phrases", "sentences", "paragraphs"]),
)
def test_passages_are_in_order_fit_the_model_and_hold_every_letter(text, split):
    units, end = list(units_of(text, split, lambda passage: len(passage) < 12)), 0
    for unit in units:
        assert end <= unit.span.start and 0 < len(unit.read) == unit.span.end - unit.span.start < 12
        assert all(0 <= part.start < part.end <= len(unit.read) for part in unit.phrases)
        end = unit.span.end
    if "```" not in text:  # A fence's line names a language, and is left out.
        read = "".join(unit.read for unit in units)
        assert [*filter(str.isalpha, read)] == [*filter(str.isalpha, text)]
