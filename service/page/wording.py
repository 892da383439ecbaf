"""The reader's advice in the words of the upload dialog."""

import re

from enfold.corpus.advice import Wording

LABELS = {
    "collection": "Collection",
    "id": "Id columns",
    "elements": "Element column",
    "text": "Text column",
    "kind": "Match elements as",
    "shape": "Shape",
    "delimiter": "Between columns",
    "separator": "Between elements",
    "skip": "Elements to leave out",
    "encoding": "Encoding",
    "format": "Format",
    "sheet": "Sheet of a workbook",
    "skip_lines": "Lines to pass over",
    "element_field": "Field of each object",
    "decimal": "Decimal mark",
    "dates": "Order of dates",
    "as_text": "Columns to keep as text",
    "no_header": "No header row",
    "skip_bad_rows": "Leave out bad rows",
    "ignore_case": "Ignore case",
    "metric": "Metric",
    "max_distance": "Greatest distance that matches",
}
SWITCHES = ("no_header", "skip_bad_rows", "ignore_case")

_FIELD = re.compile(r"(?:^|(?<=; ))(?:(?:reading|settings)\.)?([a-z_]+)(?:\[\d+\])?: ")


def in_dialog(message: str) -> str:
    """An error of the API, which begins with a request's field, with the dialog's label for it."""

    def label(field: re.Match[str]) -> str:
        return f"“{LABELS[field[1]]}”: " if field[1] in LABELS else field[0]

    message = _FIELD.sub(label, message.removeprefix("sets: "))
    return message.replace("`enfold index`", "the command “enfold index”")


class DialogWording(Wording):
    def __init__(self) -> None:
        self.named: dict[str, None] = {}  # the options that messages have named, in order

    def option(self, name: str) -> str:
        self.named[name] = None
        return f"“{LABELS[name]}”"

    def use(self, name: str, value: object) -> str:
        if name in SWITCHES:
            return f"tick {self.option(name)}"
        return f"set {self.option(name)}" + ("" if value is None else f" to {value}")
