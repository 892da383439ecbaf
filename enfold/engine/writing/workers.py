"""Where batch work runs: in this process, unless a cluster is given."""

from enfold.engine.parallel import Mapper
from enfold.engine.protocols import Coder
from enfold.schema.arrays import Codes, Ragged


class Workers(Mapper):
    def encode(self, coder: Coder, sets: Ragged) -> Codes:
        return coder.encode(sets)


HERE = Workers()
