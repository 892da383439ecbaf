"""A document's title and front matter."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import yaml

from enfold.engine.kinds.documents.markup import FRONT_MATTER
from enfold.engine.kinds.documents.splitting import outline
from enfold.schema.sets import MAX_NESTING, is_shallow

LONGEST_TITLE = 300  # characters
MOST_FRONT_MATTER = 1 << 16  # characters, and values once its aliases are written out
_OPENING = 1 << 12  # characters in which a title is looked for

# What programs write where the author gave no title.
_NO_TITLE = re.compile(
    r"(?i)(microsoft \w+ - .*|untitled\b.*|(word )?document ?\d*|title|about:blank"
    r"|\w+://.*|.*\.(docx?|pdf|rtf|odt|html?|txt|dvi|tex|indd))"
)
_NUMBER_OR_TRUTH = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9]|\.0)?|(?i:true|false|null)")


def _value(node: yaml.Node, values: Iterator[int]) -> Any:
    """As written, unless JSON would spell it the same. YAML would make `NO` false, and 012 ten."""
    if next(values) > MOST_FRONT_MATTER:
        raise ValueError("it is too large")
    if isinstance(node, yaml.MappingNode):
        return {str(_value(key, values)): _value(value, values) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, values) for item in node.value]
    if isinstance(node, yaml.ScalarNode) and not node.style:
        if _NUMBER_OR_TRUTH.fullmatch(node.value):
            return json.loads(node.value.lower())
        return node.value or None
    return node.value.strip()


def front_matter(text: str) -> dict[str, Any]:
    """In YAML or TOML. Raises ValueError if it cannot be read."""
    if not (found := FRONT_MATTER.match(re.sub("\r\n?", "\n", text))):
        return {}
    if len(written := found["fields"]) > MOST_FRONT_MATTER:
        raise ValueError("it is too large")
    fields: object
    try:
        if text.startswith("+++"):
            fields = tomllib.loads(written)
        else:
            root = yaml.compose(written, yaml.BaseLoader)
            fields = root and _value(root, count())
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(getattr(error, "problem", None) or "it is no YAML") from None
    if not isinstance(fields, dict) or not is_shallow(fields, MAX_NESTING):
        raise ValueError(f"it must be fields, nested at most {MAX_NESTING} deep")
    as_json = json.dumps(fields, default=lambda date: date.isoformat(), allow_nan=False)
    return {name: value for name, value in json.loads(as_json).items() if value is not None}


def title_of(text: str, stated: str) -> str:
    """That in the file's properties, or else the heading with which the text begins."""
    stated = " ".join(stated.split())
    if stated and not _NO_TITLE.fullmatch(stated):
        return stated[:LONGEST_TITLE]
    front = FRONT_MATTER.match(text)
    visible, blocks = outline(text[: _OPENING + (front.end() if front else 0)])
    with suppress(IndexError):
        if (first := blocks[0]).role == "heading":
            return " ".join(visible[first.start : first.end].split())[:LONGEST_TITLE]
    return ""


def with_title(text: str, title: str) -> str:
    """So that the title is searched too. A text stays as it is if a first line is the title."""
    title = " ".join(title.split())[:LONGEST_TITLE]
    lines = text[: 2 * LONGEST_TITLE].replace("\\", "").casefold().splitlines()
    is_there = title.casefold() in {"", *(" ".join(line.lstrip("#").split()) for line in lines)}
    return text if is_there else f"# {title}\n\n{text}"
