"""Reading a lexicon from a table, the API's JSON, lines of paths, SKOS or Open Food Facts' JSON."""

from enfold.corpus.lexicons.opening import read_lexicon
from enfold.corpus.lexicons.options import Imported, LexiconReading

__all__ = ["Imported", "LexiconReading", "read_lexicon"]
