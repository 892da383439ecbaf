"""Editing a document by whole sentences. Words inside a sentence are never cut out of it."""

import re
from collections.abc import Iterator, Sequence

from enfold.engine.kinds.documents.passages import Passages
from enfold.engine.kinds.documents.splitting import Span
from enfold.schema.base import shown


class _Sentences:
    """Those of a document that an edit has not removed."""

    def __init__(self, stored: Passages) -> None:
        self._text, self.removed = stored.text, list[Span]()
        self._starts = {stored.starts[place] for place in stored.sentences()}
        self._ends = {stored.ends[place] for place in stored.sentences()}

    def find(self, wanted: str) -> Iterator[Span]:
        """Where it is one whole sentence, or several."""
        start = -1
        while (start := self._text.find(wanted, start + 1)) >= 0:
            if start in self._starts and start + len(wanted) in self._ends:
                yield Span(start, start + len(wanted))

    def remove(self, span: Span) -> None:
        self.removed.append(span)
        self._starts.difference_update(range(span.start, span.end))
        self._ends.difference_update(range(span.start + 1, span.end + 1))


def edited_text(stored: Passages, add: Sequence[str], remove: Sequence[str], multiset: bool) -> str:
    """Raises ValueError for words to remove that are only a part of a sentence."""
    before, sentences = _Sentences(stored), _Sentences(stored)
    for unwanted in map(str.strip, remove):
        as_words = re.compile(rf"(?<!\w){re.escape(unwanted)}(?!\w)")
        holders = filter(as_words.search, map(stored.at, stored.sentences()))
        if not any(before.find(unwanted)) and (sentence := next(holders, None)):
            raise ValueError(
                f"remove: {shown(unwanted)} is only part of the sentence {shown(sentence)}; "
                "remove that, and add it as it should read"
            )
        for span in sentences.find(unwanted):
            sentences.remove(span)
            if multiset:
                break
    kept, reached = [], 0
    for start, end in sorted(sentences.removed):
        kept.append(stored.text[reached:start])
        reached = max(reached, end)
    if not multiset:
        add = [one for one in dict.fromkeys(add) if not any(sentences.find(one.strip()))]
    return "\n\n".join(filter(None, ["".join(kept) + stored.text[reached:], *add]))
