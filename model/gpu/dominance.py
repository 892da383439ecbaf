"""Batched dominance on a GPU: many floors and ceilings against many codes, in one kernel."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from enfold.model.gpu.device import room, working_on
from enfold.model.gpu.kernel import dominance
from enfold.schema.arrays import Array, Bounds, Ceiling, Floor, offsets_of

BLOCK = 512  # words of 32 sets; each thread of four warps then loads 16 bytes at once
MOST_BLOCKS = 65_535  # CUDA's limit on the second axis of a grid
CHUNKS_IN_ROOM = 8  # A chunk of codes takes this part of the free memory, and so do its verdicts.
RESIDENT_SHARE = 0.5  # of the free memory, up to which codes stay on the device


class Planes(NamedTuple):
    """Bit-sliced numbers of many sets, each with its lowest bit first."""

    bitmaps: Array  # uint64 [planes, words]: the sums of the codes, then each coordinate
    starts: Array  # int64 [width + 1]: the first plane of each coordinate


class KernelInput(NamedTuple):
    """Bounds as the kernel reads them."""

    tables: list[torch.Tensor]  # queries, clauses, alternatives, terms
    bits: dict[str, int]


def _bits(greatest: int) -> int:
    """Even, so that few variants of the kernel are compiled."""
    return 2 * max(1, -(-greatest.bit_length() // 2))


class DeviceCodes:
    """The codes of many sets, in chunks. They stay on the device if there is room for them."""

    def __init__(self, planes: Planes, device: torch.device) -> None:
        self._device, self._starts = device, planes.starts
        self._sum_bits = int(planes.starts[0])
        self._depths = np.diff(planes.starts)
        self._code_bits = int(self._depths.max(initial=1))
        words = planes.bitmaps.view(np.int32)
        self._words = words.shape[1]
        with working_on(device):
            free = room(device)
            blocks = free // CHUNKS_IN_ROOM // (4 * BLOCK * len(words))
            step = BLOCK * min(MOST_BLOCKS, max(1, blocks))
            self.resident = words.nbytes <= RESIDENT_SHARE * free
            self.chunks = [
                self._padded(words[:, at : at + step]) for at in range(0, self._words, step)
            ]

    def _padded(self, words: Array) -> torch.Tensor:
        """To whole blocks, so that the kernel needs no mask."""
        home = self._device if self.resident else None
        shape = (len(words), BLOCK * -(-words.shape[1] // BLOCK))
        chunk = torch.zeros(shape, dtype=torch.int32, device=home)
        chunk[:, : words.shape[1]] = torch.from_numpy(words)
        return chunk

    def _floor_terms(self, floor: Floor) -> Array:
        lit = floor.coordinates >= 0
        coordinates, minima = floor.coordinates[lit], floor.minima[lit].astype(np.int64)
        depths = self._depths[coordinates]
        beyond = minima >> depths > 0  # No code reaches it, just as 0 does not reach 1.
        depths[beyond], minima[beyond] = 0, 1
        return np.stack([self._starts[coordinates], depths, minima], axis=1)

    def _ceiling_terms(self, ceiling: Ceiling) -> Array:
        lit = np.flatnonzero(ceiling.maxima)
        maxima = np.minimum(ceiling.maxima[lit], (1 << self._code_bits) - 1)
        return np.stack([self._starts[lit], self._depths[lit], maxima], axis=1)

    def batch(self, bounds: Sequence[Bounds]) -> KernelInput:
        """They must all have a ceiling, or none."""
        floors = [bound.floor for bound in bounds if bound.floor]
        nothing = np.zeros(0, np.int64)
        clause_at = offsets_of([bound.floor.clauses if bound.floor else 0 for bound in bounds])
        alternative_at = offsets_of(
            np.concatenate([nothing, *(np.diff(floor.offsets) for floor in floors)])
        )
        term_at = offsets_of(
            np.concatenate([nothing, *((floor.coordinates >= 0).sum(axis=1) for floor in floors)])
        )
        above = [self._ceiling_terms(bound.ceiling) for bound in bounds if bound.ceiling]
        ceiling_at = term_at[-1] + offsets_of(list(map(len, above)) or [0] * len(bounds))
        terms = np.concatenate([nothing.reshape(0, 3), *map(self._floor_terms, floors), *above])

        # Past these, a greater number changes no verdict.
        most_need = int(np.diff(clause_at).max()) + 1
        most_sum = (1 << self._sum_bits) - 1
        needs = [min(bound.need, most_need) for bound in bounds]
        excesses = [min(bound.allowed_excess, most_sum) for bound in bounds]
        ranges = (clause_at[:-1], clause_at[1:], ceiling_at[:-1], ceiling_at[1:])
        queries = np.stack([*ranges, needs, excesses], axis=1)
        tables = (queries, alternative_at, term_at, terms)
        bits = {
            "CODE_BITS": self._code_bits,
            "COUNT_BITS": _bits(max(most_need - 1, *needs)),
            "SUM_BITS": max(_bits(2 * most_sum), self._code_bits) * bool(above),
        }
        # One more entry each, since a tensor with none has no address to pass.
        flat = (np.append(table, 0).astype(np.int32) for table in tables)
        return KernelInput([torch.tensor(table, device=self._device) for table in flat], bits)

    def launch(self, batch: KernelInput, chunk: torch.Tensor) -> torch.Tensor:
        """int32 [queries, words], for a chunk that is on the device."""
        queries, words = len(batch.tables[0]) // 6, chunk.shape[1]
        out = chunk.new_empty(queries, words)
        sliced = (chunk, words, self._sum_bits)
        dominance[queries, words // BLOCK](*sliced, *batch.tables, out, **batch.bits, BLOCK=BLOCK)
        return out

    def _groups(self, bounds: Sequence[Bounds]) -> Iterator[list[int]]:
        """The places of bounds that go in one batch."""
        step = max(1, room(self._device) // CHUNKS_IN_ROOM // self.chunks[0][0].nbytes)
        for capped in (False, True):
            places = [at for at, bound in enumerate(bounds) if bool(bound.ceiling) == capped]
            yield from (places[at : at + step] for at in range(0, len(places), step))

    def passing(self, bounds: Sequence[Bounds]) -> list[Array]:
        """For each, a bitmap of the sets that pass, whatever their shortfall.

        Bits past the last set mean nothing.
        """
        found: dict[int, Array] = {}
        with working_on(self._device):
            for places in self._groups(bounds):
                batch = self.batch([bounds[place] for place in places])
                outs = [self.launch(batch, chunk.to(self._device)).cpu() for chunk in self.chunks]
                joined = torch.cat(outs, dim=1)[:, : self._words].contiguous().numpy()
                found.update(zip(places, joined.view(np.uint64), strict=True))
        return [found[place] for place in range(len(bounds))]
