import pytest
from hypothesis import given
from hypothesis import strategies as st

from enfold.engine.kinds.documents.splitting import MOST_CHARACTERS, outline, units_of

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
        "name | price",
        "tea | 3",
        "import this",
        "print(1)",
        "Shopping",
        "Green beans",
        "Olive oil",
    ]


@pytest.mark.parametrize("bullet", ["-", "•"])
def test_a_heading_does_not_join_the_long_item_before_it(bullet):
    item = "Built and ran large data pipelines in the public cloud"
    text = f"{bullet} {item}\nEducation\n{bullet} {item} with\nApache Spark\n"
    assert passages(text) == [item, "Education", f"{item} with\nApache Spark"]


def test_the_model_reads_no_markup():
    [unit] = units_of(
        "See [the guide](https://example.org/a) <b>now</b>, <name>.", "sentences", bool
    )
    assert unit.read.split() == ["See", "the", "guide", "now,", "<name>."]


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


def blocks(text):
    visible, found = outline(text)
    return [
        (role, level, " ".join(visible[start:end].split())) for start, end, role, level in found
    ]


def test_blocks_of_markdown_have_roles_and_levels():
    text = (
        '---\ntitle: "Bookkeeper"\ntags: [money]\n---\nDuties\n------\n\n'
        "- Pay *bills*\n    - on time[^1]\n- File\n\nname | heat\n--|--\ntea | hot | extra\n\n"
        "```sh\nls <b>x</b>\n```\n\n[^1]: Or early.\n\n• Oil\n  ◦ Olive"
    )
    assert blocks(text) == [
        ("heading", 1, "Bookkeeper"),
        ("heading", 2, "Duties"),
        ("item", 1, "Pay bills"),
        ("item", 2, "on time"),
        ("item", 1, "File"),
        ("row", 0, "name heat"),
        ("row", 0, "tea hot extra"),
        ("code", 0, "ls <b>x</b>"),
        ("paragraph", 0, "Or early."),
        ("item", 1, "Oil"),
        ("item", 2, "Olive"),
    ]


def test_blocks_of_html_have_roles_and_levels():
    text = (
        "<html><title>Job</title><body><h2>R&amp;D caf&eacute;</h2>Join<ul><li>a<ul><li><p>b</p>"
        "</ul><li>c</ul><table><tr><td><p>Python</p><td><p>5 years</p><tr><td>x<td>y</table>\n\n"
        "      <p>One<br>Two\nThree</p><pre>a\nb</pre>"
    )
    assert blocks(text) == [
        ("heading", 1, "Job"),
        ("heading", 2, "R&D café"),
        ("paragraph", 0, "Join"),
        ("item", 1, "a"),
        ("item", 2, "b"),
        ("item", 1, "c"),
        ("row", 0, "Python 5 years"),
        ("row", 0, "x y"),
        ("paragraph", 0, "One"),
        ("paragraph", 0, "Two Three"),
        ("code", 0, "a"),
        ("code", 0, "b"),
    ]


@pytest.mark.parametrize(
    "unseen",
    [
        "<!-- zebra -->",
        "<!-- a\n\nzebra -->",
        "<style>\np {}\n\n.zebra {}</style>",
        "<script>zebra('<p>')</script>",
        "<div style='display: none'><div>a</div>zebra</div>",
        "<p hidden>zebra<p>",
        "<del>zebra</del> ~~zebra~~",
        "![zebra](zebra.png)",
        '<img alt="zebra" src="x.png">',
        "[][1]\n\n[1]: https://example.org/zebra\n\n",
    ],
)
def test_what_no_reader_sees_is_left_out(unseen):
    for text in (f"Oil it. {unseen} Done.", f"Oil it.\n\n{unseen}\n\nDone."):
        assert outline(text).visible.split() == ["Oil", "it.", "Done."]


@pytest.mark.parametrize(
    "plain",
    [
        "Dear <name>, use a List<String> or the <script> tag if a<b and c>d.",
        "It is 2*3*4 cm, for ~5 to ~7 Mitarbeiter*innen <!-- or so",
        "2019. Joined a firm",
        "        The party shall keep all of the information of the other party\n        Secret.",
        "It is paid by the\n\n\fbuyer, or by \fAcme.",
    ],
)
def test_plain_text_is_not_taken_for_markup(plain):
    assert blocks(plain) == [("paragraph", 0, " ".join(plain.split()))]


def test_names_and_abbreviations_end_no_sentence():
    sentences = [
        "You have shipped .NET services in ASP.Net.",
        "Stir in 2 tbsp. melted butter and 1 tsp. Dijon mustard.",
        "Min. 5 years are needed.",
        "It is done.",
        "java and spring.",
    ]
    assert passages(" ".join(sentences)) == sentences
    assert passages("It is done.Next we rest.") == ["It is done.", "Next we rest."]


MARKS = [
    *"ab É😀漢\n\r\f\t\0\1\x1f\\-#*_~|`<>[]()&;:!•",
    *["<p>", "</p>", "<li>", "<td>", "<tr>", "<table>", "<!--", "-->", "<style>", "</style>"],
    *["<br>", "<?", "<!x", "&amp;", "&#0;"],
    *["\n\n", "1. ", "---\n", "title: ", "-|-\n", "```", "[^a]", "]: ", "- [x] ", "    ", ". "],
]


@given(st.lists(st.sampled_from(MARKS), max_size=40).map("".join))
def test_any_text_has_an_outline_at_its_own_offsets(text):
    (visible, found), reached = outline(text), 0
    assert len(visible) == len(text) and min(visible, default=" ") >= " "
    for block in found:
        assert reached <= block.start < block.end <= len(text)
        assert not any(map(str.isalnum, visible[reached : block.start]))
        reached = block.end
    assert not any(map(str.isalnum, visible[reached:]))
    assert all(unit.read == visible[slice(*unit.span)] for unit in units_of(text, "clauses", bool))
