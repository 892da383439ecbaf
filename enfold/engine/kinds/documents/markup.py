"""What a reader sees of a text that may hold Markdown and HTML, at the text's own offsets.

pulldown-cmark and an HTML tokenizer find the markup. Any text may also be plain, so what only
looks like markup is masked before they read it: `<name>`, `2*3*4`, an indented paragraph.
"""

import html
from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np
import pyromark
import regex
import turbohtml
from turbohtml import Token, TokenType

Role = Literal["heading", "paragraph", "item", "row", "code"]

# These stand in `Rendering.seen`, from which the text's own control characters are removed.
HIDDEN = "\0"  # markup, or text that no reader sees
FILLER = "\1"  # the same within a word, which it does not divide
HARD_BREAK = "\v"
CELL_END = "\x1f"

FRONT_MATTER = regex.compile(
    r"\ufeff?(?P<fence>---|\+\+\+)[ \t]*+\r?\n"
    r"(?P<fields>(?:\s*+#.*+\n)*+\s*+[\w\"'][\w \"'-]*+(?::\s|=)"
    r"(?:.*+\n)*?)(?:(?P=fence)|\.\.\.)[ \t]*+(?:\r?\n|\Z)"
)
_TITLE = regex.compile(
    r"""(?im)^title *+[:=][ \t]*+(?:[>|][-+]?\s++)?["']?(?P<title>.*+(?:\r?\n[ \t].*+)*+)"""
)

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
)
_LINE_END = regex.compile(r"\r(?!\n)|[\v\x85\u2028\u2029]")
_PAGE_BREAK_IN_SENTENCE = regex.compile(r"(?<=\S)[^\S\f]*+\f\s*+(?=\p{Ll})")
_CONTROL = regex.compile(r"[^\P{Cc}\n\t]|\ufeff")
_INDENT = regex.compile(r"(\n|\A)([ \t]++)")
_NO_MARKUP = regex.compile(r"(?<=\w)\*(?=\w)|(?<!~)~(?!~)|(?m:(?<=^\d{3})\d)")
_TAG = regex.compile(r"<(?:(?P<slash>/)?(?P<name>[a-zA-Z][\w:-]*+)(?P<rest>[^<>]*+>)?|!--)")
_ENTITY = regex.compile(r"&#?\w{1,32};")
_UNSEEN_STYLE = regex.compile(r"(?i)display\s*+:\s*+none|visibility\s*+:\s*+hidden")

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LISTS, _CELLS = {"ul", "ol", "menu"}, {"td", "th"}
_BLOCKS = {*_HEADINGS, *_LISTS} | set(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset
    figcaption figure footer form header hr legend li main nav option p pre section summary table
    title tr""".split()  # noqa: SIM905
)
_UNSEEN = {"del", "iframe", "noscript", "s", "script", "strike", "style", "svg", "template"}
_NEEDS_NO_END = _CELLS | set(
    """area base body br col dd dt embed head hr html img input li link meta p source tbody tr
    wbr""".split()  # noqa: SIM905
)
_ENDED_BY_THE_NEXT = {"li", "p", "tr"}
_SPACING = {"button", "img", "input", "label", "sup"}  # 10<sup>2</sup> is not 102.


class Boundary(NamedTuple):
    """From here to the next one, the text is of one block, or of several on lines of their own."""

    start: int
    role: Role = "paragraph"
    level: int = 0  # of a heading, or of an item in HTML. Indentation gives that of other items.


class Rendering(NamedTuple):
    seen: str  # as long as the text
    boundaries: list[Boundary]  # in order


class _Unseen(NamedTuple):
    """An element that is hidden once it ends. One that never ends stays in view."""

    start: int
    tag: str
    depth: int


def _spaces(found: regex.Match[str]) -> str:
    return " " * len(found[0])


def _without_false_tags(source: str) -> str:
    """Masks a tag that is never closed, which is more likely a placeholder or a type."""
    closed = {tag["name"].lower(): tag.start() for tag in _TAG.finditer(source) if tag["slash"]}
    last_comment = source.rfind("-->")

    def masked(tag: regex.Match[str]) -> str:
        if tag["name"] is None:
            is_markup = tag.start() < last_comment
        else:
            name, rest = tag["name"].lower(), tag["rest"] or ""
            is_whole = name in _NEEDS_NO_END or rest.endswith("/>") or '="' in rest
            is_link = "://" in tag[0] or rest.startswith(("@", ".")) or name.startswith("mailto")
            is_markup = tag.start() <= closed.get(name, -1) or (
                (is_whole or is_link) and name not in _UNSEEN
            )
        return tag[0] if is_markup else "," + tag[0][1:]

    return _TAG.sub(masked, source)


def _source(text: str) -> str:
    """What the parsers read. It is ASCII and as long as the text, so their offsets are its own."""
    if not text.isascii():
        text = regex.sub(r"[^\0-\x7f\p{P}\p{S}\s]", "x", text)
        text = regex.sub(r"[^\0-\x7f]", ",", regex.sub(r"[^\S\0-\x7f]", " ", text))
    # People indent prose far more often than code. The spaces move to the line before.
    text = _INDENT.sub(lambda indent: " " * (len(indent[0]) - 1) + "\n", text)
    return _without_false_tags(_NO_MARKUP.sub(",", text))


class _Renderer:
    def __init__(self, text: str) -> None:
        self.text = text
        self.points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        self.seen = np.full(len(text), ord(HIDDEN), "<u4")
        self.boundaries = [Boundary(0)]

    def show(self, start: int, end: int) -> None:
        self.seen[start:end] = self.points[start:end]

    def fill(self, start: int, end: int, character: str) -> None:
        self.seen[start:end] = ord(character)

    def show_decoded(self, start: int, end: int) -> None:
        self.show(start, end)
        for entity in _ENTITY.finditer(self.text, start, end):
            if len(meant := html.unescape(entity[0])) <= 1:
                is_blank = meant.isspace() or meant < " "
                self.fill(*entity.span(), " " if is_blank else FILLER)
                self.fill(entity.start(), entity.start() + (not is_blank), meant or " ")

    def read_title(self, front: regex.Match[str]) -> None:
        if title := _TITLE.search(self.text, *front.span("fields")):
            start = title.start("title")
            self.show(start, start + len(title["title"].rstrip().rstrip("\"'")))
            self.boundaries += [Boundary(start, "heading", 1), Boundary(title.end())]

    def read_markdown(self, source: str) -> str:
        """Returns the source with no `<` left but those of HTML."""
        tags = bytearray(source.replace("<", ",").encode())
        around, unseen, reached = [Boundary(0)], 0, 0
        event: Any
        for event, span in _PARSER.events_with_range(source):
            start, end = span["start"], span["end"]
            [(kind, value)] = [(event, "")] if isinstance(event, str) else event.items()
            if kind in ("Start", "End"):
                [(tag, detail)] = [(value, None)] if isinstance(value, str) else value.items()
                if tag in ("Image", "Strikethrough"):
                    unseen += 1 if kind == "Start" else -1
                elif tag == "TableCell":
                    reached = end
                    self.fill(end, end + 1, CELL_END)
                elif tag not in ("Emphasis", "Strong", "Link"):
                    if kind == "Start":
                        around.append(_inside(tag, detail, around[-1]))
                    elif around.pop().role == "row" and source[reached:end].strip("| \n"):
                        self.show(reached + 1, end)  # The parser drops cells that have no head.
                    self.boundaries.append(
                        around[-1]._replace(start=start if kind == "Start" else end)
                    )
            elif unseen:
                continue
            elif kind in ("Html", "InlineHtml"):
                tags[start:end] = source[start:end].encode()
                self.show_decoded(start, end)
                self.seen[start:end][self.seen[start:end] == ord("\n")] = ord("\r")
            elif kind == "Code":
                ticks = end - start - len(source[start:end].lstrip("`"))
                self.show(start + ticks, end - ticks)
            elif kind == "Text" and around[-1].role == "code":
                self.show(start, end)
            elif kind == "Text":
                self.show_decoded(start, end)
                if source[start - 1 : start] == "\\" and self.seen[start - 1] == ord(HIDDEN):
                    self.show(start, end)
                    self.fill(start - 1, start, FILLER)
                elif (comment := source.find("<!--", start, end + 3)) >= 0:
                    tags[comment] = ord("<")  # It runs on past a blank line.
            elif kind in ("SoftBreak", "HardBreak"):
                self.fill(start, start + 1, HARD_BREAK if source[start] == "\\" else "\n")
            elif kind == "Rule":
                self.boundaries.append(Boundary(end))
        return tags.decode()

    def read_html(self, source: str) -> None:
        lines = [0, *(end.end() for end in regex.finditer("\n", source))]
        elements, hiding = _OpenElements(), None
        for token in turbohtml.tokenize(source, capture_source=True):
            start = lines[token.line - 1] + token.col
            if token.type == TokenType.TEXT:
                elements.cell_has_text |= bool((token.data or "").strip())
                continue
            end = start + len(token.source or "") if token.source else source.find(">", start) + 1
            tag = token.tag or ""
            self.fill(start, end, " " if tag in _SPACING else HIDDEN)
            begun = elements.enter(token) if tag else None
            if hiding and (
                elements.counts[hiding.tag] < hiding.depth
                or (tag == hiding.tag and tag in _ENDED_BY_THE_NEXT)
            ):
                self.fill(hiding.start, end, HIDDEN)
                hiding = None
            if not hiding and token.type == TokenType.START_TAG and _is_unseen(token):
                hiding = _Unseen(start, tag, elements.counts[tag])
            if begun and not hiding:
                self.boundaries.append(begun._replace(start=start))
            elif tag == "br" or tag in _CELLS or tag in _BLOCKS:
                self.fill(start, start + 1, HARD_BREAK if tag == "br" else CELL_END)


def _inside(tag: str, detail: Any, outer: Boundary) -> Boundary:
    if tag == "Heading":
        return Boundary(0, "heading", int(detail["level"][1]))
    if tag == "CodeBlock" and detail != "Indented":
        return Boundary(0, "code")
    roles: dict[str, Role] = {"Item": "item", "TableHead": "row", "TableRow": "row"}
    return Boundary(0, roles.get(tag, outer.role))


def _is_unseen(tag: Token) -> bool:
    if tag.self_closing or (tag.tag in _NEEDS_NO_END and tag.tag not in _BLOCKS | _CELLS):
        return False
    is_styled = bool(_UNSEEN_STYLE.search(tag.attr("style") or ""))
    return tag.tag in _UNSEEN or is_styled or tag.attr("hidden") is not None


class _OpenElements:
    def __init__(self) -> None:
        self.counts, self.cell_has_text = Counter[str](), False

    def enter(self, token: Token) -> Boundary | None:
        """Takes a start or end tag. Returns the block that begins there, if one does."""
        tag, counts, opens = token.tag or "", self.counts, token.type == TokenType.START_TAG
        if tag in _ENDED_BY_THE_NEXT:
            counts[tag] = opens
        elif not token.self_closing:
            counts[tag] = max(0, counts[tag] + (1 if opens else -1))
        if tag in _LISTS or tag == "table":
            counts["li" if tag in _LISTS else "tr"] = 0
        if tag in _CELLS:
            self.cell_has_text = False
        in_row = counts["table"] and counts["tr"]
        # Word wraps each cell's text in a paragraph, which must not cut the row.
        if tag not in _BLOCKS or (in_row and tag == "p" and not (opens and self.cell_has_text)):
            return None
        depth = sum(counts[name] for name in _LISTS)
        if opens and (tag in _HEADINGS or tag == "title"):
            return Boundary(0, "heading", _HEADINGS.get(tag, 1))
        if counts["pre"]:
            return Boundary(0, "code")
        if depth or counts["li"]:
            return Boundary(0, "item", max(1, depth))
        return Boundary(0, "row" if in_row else "paragraph")


def rendered(text: str) -> Rendering:
    """In `seen`, a line of Markdown ends in \\n, and one of HTML's source in \\r."""
    text = _PAGE_BREAK_IN_SENTENCE.sub(_spaces, _LINE_END.sub("\n", text))
    renderer = _Renderer(text := _CONTROL.sub(" ", original := text))
    source = _source(text)
    if front := FRONT_MATTER.match(original):
        renderer.read_title(front)
        source = "\n" * front.end() + source[front.end() :]
    if "<" in (source := renderer.read_markdown(source)):
        renderer.read_html(source)
    seen = renderer.seen.tobytes().decode("utf-32-le", "surrogatepass")
    return Rendering(seen, sorted(renderer.boundaries, key=lambda boundary: boundary.start))
