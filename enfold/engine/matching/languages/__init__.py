"""A language is a folder of data, all of it model-written.

`words.toml` has its grammar: `text/language.py` says what each list means. `food.txt` has its names
for the concepts of the `food` lexicon: `lexicons/translation.py` gives the format.
"""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


def text_of(language: str, name: str) -> str:
    """Empty if the language has no such file."""
    file = files(__package__) / language / name
    return file.read_text(encoding="utf-8") if file.is_file() else ""


@cache
def words_in(language: str) -> dict[str, Any]:
    return tomllib.loads(text_of(language, "words.toml"))
