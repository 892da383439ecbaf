"""What a reader makes of a file."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_LIGATURE = re.compile("[\ufb00-\ufb06]")
_UNSEEN = re.compile("[\0-\x08\x0e-\x1f\xad\u200b\u2060\ufeff\ufffe\uffff]")


class Unreadable(ValueError):
    """Its message follows the file's name, and says what to do."""


class Converted(NamedTuple):
    text: str  # Markdown
    title: str = ""  # from the file's properties
    warnings: Sequence[str] = ()
    is_verbatim: bool = False  # The file held this very text.


def mended(text: str) -> str:
    """With ligatures spelt out, accents joined to their letters, and no soft hyphens."""
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", _UNSEEN.sub("", text).replace("\xa0", " "))
