"""A collection's own lexicon, in the form that SQL and snapshots hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import xxhash

from enfold.schema.lexicons import Concept, ConceptList, Lexicon


@dataclass(frozen=True)
class CustomLexicon:
    """Equal digests mean equal lexicons, so it is cheap as the key of a cache."""

    digest: str
    json: str = field(compare=False, repr=False)

    @classmethod
    def of(cls, lexicon: Lexicon) -> "CustomLexicon":
        if not lexicon.concepts:
            return NO_LEXICON
        json = lexicon.model_dump_json(exclude_defaults=True)
        return cls(xxhash.xxh3_128_hexdigest(json.encode()), json)

    def __bool__(self) -> bool:
        return bool(self.digest)

    @property
    def concepts(self) -> Sequence[Concept]:
        """Parsed on each use, since the objects take ten times the memory of their JSON."""
        return ConceptList.model_validate_json(self.json).concepts


NO_LEXICON = CustomLexicon("", '{"concepts":[]}')
