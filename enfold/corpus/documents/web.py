"""HTML as Markdown. It runs no script, and fetches no style sheet, frame or picture."""

import re

import turbohtml
from turbohtml import Document, Element, Markdown, Text
from turbohtml.cssom import computed_style

from enfold.corpus.documents.converted import Converted, mended

_UNREAD = (
    "script, style, template, nav, svg, iframe, object, select, del, s, strike, [hidden], "
    "a[href^='#footnote-ref'], a[href^='#endnote-ref']"  # from a note back to its place
)
_BLOCKS = "p, div, li, h1, h2, h3, h4, h5, h6, table"
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹", "[]")
_AS_MARKDOWN = Markdown(
    inline=Markdown.Inline(ignore_emphasis=True),
    links=Markdown.Links(ignore=True),
    images=Markdown.Images(mode="ignore"),
    tables=Markdown.Tables(cell_blocks="text"),
    escaping=Markdown.Escaping(underscores=False),
    document=Markdown.Document(line_break="backslash"),
)


def _apply_styles(page: Document) -> None:
    """Takes out what the page's own styles hide, and keeps apart what they set apart."""
    styles = {element: computed_style(element) for element in page.select("body, body *")}
    for element, style in styles.items():
        parent = element.parent if isinstance(element.parent, Element) else element
        display, around = style["display"], styles.get(parent, style)["display"]
        # A body that is hidden waits for a script to show it.
        is_hidden = (display == "none" or style["visibility"] == "hidden") and element.tag != "body"
        if is_hidden or "line-through" in (element.attrs.get("style") or ""):
            element.extract()
        elif around.endswith(("flex", "grid")) or (display != "inline" and element.tag == "span"):
            element.insert_after(Text(" "))


def _unwrap_if_layout(table: Element) -> None:
    """A table whose cells hold whole sections only places them on the page."""
    cells = table.select("td, th")
    if any(len(cell.select(_BLOCKS)) > 2 or cell.select_one("table, li, h1, h2") for cell in cells):
        for part in (table, *table.select(":scope > *, :scope > * > tr, :scope > * > tr > *")):
            part.wrap(Element("div"))
            part.unwrap()


def read_html(markup: bytes | str) -> Converted:
    """Bytes are decoded as a browser would."""
    page = turbohtml.parse(markup, positions=False)
    title = page.select_one("head > title")
    _apply_styles(page)
    page.remove(_UNREAD)
    for table in page.select("table"):
        _unwrap_if_layout(table)
    for raised in page.select("sup"):  # A note's mark must not become a digit of an amount.
        if re.fullmatch(r"\[?\d+\]?", raised.text):
            raised.set_text(raised.text.translate(_SUPERSCRIPTS))
    text = (page.select_one("body") or page).to_markdown(_AS_MARKDOWN)
    return Converted(mended(text), mended(title.text) if title else "")
