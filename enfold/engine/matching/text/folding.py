"""One form for the many ways to write a word: entities, widths and accents."""

import html
import unicodedata

import regex

DOTTED_I = "i\u0307"  # the case-folded form of İ
_ENTITY = regex.compile(r"&(?:amp;)?(#?\w{2,10};)")
_UNSEEN = regex.compile(r"[\p{Cf}™®©℠]")
# Compatibility forms would run 1½ together as 11/2, and 10² as 102.
_RAISED_AFTER_DIGIT = regex.compile(r"(?<=\d)(?=\p{No})")
# In other scripts a mark makes another letter: パン is bread, and バン is a van.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_PLAIN_FORMS = str.maketrans(
    {"\u2019": "'", "\u2044": "/", "\u2212": "-", "\u2010": "-", "\u201d": '"', "\u0131": "i"}
    | {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "Ø": "O", "Ł": "L", "Đ": "D", "Œ": "Oe"}
)


def unescaped(text: str) -> str:
    """Texts from web pages keep HTML's entities, sometimes escaped twice."""
    return _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text) if "&" in text else text


def folded(text: str) -> str:
    if text.isascii():
        return text
    text = _RAISED_AFTER_DIGIT.sub(" ", _UNSEEN.sub("", text))
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS)


def undotted(key: str) -> str:
    return key.replace(DOTTED_I, "i")
