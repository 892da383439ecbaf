"""A .docx as Markdown, by way of mammoth's HTML. Tracked changes are read as if accepted."""

import html
import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mammoth

from enfold.corpus.documents.converted import Converted, Unreadable
from enfold.corpus.documents.web import read_html

_STYLES = "p[style-name='Title'] => h1:fresh"
_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
_PAGE_NUMBER = re.compile(r"(?i)\W*(page)?[\W\d]*(of)?[\W\d]*")


def _is_hidden(run: Element) -> bool:
    vanish = run.find("{*}rPr/{*}vanish")
    return vanish is not None and not {"0", "false"} & set(vanish.attrib.values())


def _as_shown(part: bytes) -> bytes:
    """mammoth would read hidden runs, and pass over the values of simple fields."""
    if b"vanish" not in part and b"fldSimple" not in part:
        return part
    root = ElementTree.fromstring(part)
    for run in filter(_is_hidden, root.findall(".//{*}r")):
        run.clear()
    for field in root.findall(".//{*}fldSimple"):
        field.tag = field.tag.replace("fldSimple", "smartTag")
    return bytes(ElementTree.tostring(root))


def _margins(parts: dict[str, bytes]) -> Iterator[str]:
    """The paragraphs of headers and footers, where a CV often has its name and address."""
    for name in filter(_MARGIN.fullmatch, parts):
        for paragraph in ElementTree.fromstring(parts[name]).findall(".//{*}p[{*}r]"):
            if paragraph.find(".//{*}p") is None:  # Otherwise it anchors a text box.
                read = (one for one in paragraph.iter() if one.tag.endswith(("}t", "}tab")))
                text = "".join(one.text or " " for one in read).strip()
                if not _PAGE_NUMBER.fullmatch(text):
                    yield text


def read_word(content: bytes) -> Converted:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if name.endswith((".xml", ".rels"))]
        if not any(name.startswith("word/") for name in names):
            raise Unreadable("is no Word document; save it as .docx or PDF")
        parts = {name: _as_shown(archive.read(name)) for name in names}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    body = mammoth.convert_to_html(
        packed,
        style_map=_STYLES,
        include_embedded_style_map=False,
        external_file_access=False,
        convert_image=lambda image: [],
    ).value
    margins = "".join(f"<p>{html.escape(text)}</p>" for text in dict.fromkeys(_margins(parts)))
    properties = ElementTree.fromstring(parts.get("docProps/core.xml", b"<none/>"))
    return Converted(read_html(body + margins).text, properties.findtext("{*}title") or "")
