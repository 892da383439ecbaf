"""One form for the many ways to write a word: width, accents, plurals and gaps."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import regex

DOTTED_I = "i\u0307"  # the case-folded form of İ
_UNSEEN = regex.compile(r"[\p{Cf}™®©℠]")
# Compatibility forms would run 1½ together as 11/2, and 10² as 102.
_RAISED_AFTER_DIGIT = regex.compile(r"(?<=\d)(?=\p{No})")
# In other scripts a mark makes another letter: パン is bread, and バン is a van.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_PLAIN_FORMS = str.maketrans(
    {"\u2019": "'", "\u2044": "/", "\u2212": "-", "\u2010": "-", "\u201d": '"', "\u0131": "i"}
    | {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "Ø": "O", "Ł": "L", "Đ": "D"}
)
_PLURALS_IN_VES = {"leaves": "leaf", "loaves": "loaf", "halves": "half", "knives": "knife"}


def folded(text: str) -> str:
    if text.isascii():
        return text
    text = _RAISED_AFTER_DIGIT.sub(" ", _UNSEEN.sub("", text))
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS)


@lru_cache(1 << 16)
def stem(word: str) -> str:
    """One form for a noun and its plural. It need not be a word: berry and berries give berri."""
    word = _PLURALS_IN_VES.get(word, word).removesuffix("'s")
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    if len(word) > 3 and word.endswith(("ie", "oe", "che", "she", "sse", "xe", "ze")):
        return word[:-1]
    return f"{word[:-1]}i" if len(word) > 2 and word.endswith("y") else word


def gapless(stems: Iterable[str]) -> str:
    """One form for "red bull", "red-bull" and "redbull". Two numbers keep their gap."""
    joined = ""
    for part in stems:
        if joined and part[0] == ".":
            part = part[1:]
        joined += f" {part}" if part[-1].isdigit() and joined[-1:].isdigit() else part
    # A stem has i for a last y, which a word in the middle of a compound keeps.
    return stem(joined).replace("y", "i") if len(joined) > 4 else stem(joined)


def undotted(key: str) -> str:
    return key.replace(DOTTED_I, "i")
