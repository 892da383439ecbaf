"""The default judge: an entailment model, which reads one sentence at a time."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from enfold.engine import budget, forks
from enfold.engine.verdicts.judges import Case, Judgement, is_statement
from enfold.model.gpu.driver import gpu_of
from enfold.model.runners.base import cause_of
from enfold.schema.errors import EnfoldError, ModelUnavailable

if TYPE_CHECKING:
    from enfold.model.entailment import Entailment

# A phrase is entailed less surely than a statement is, so it needs less.
PHRASE_BAR = 0.4  # of one sentence's entailment
STATEMENT_BAR = 0.75  # by which the greatest entailment must exceed the greatest contradiction
CONTRADICTS = 0.5  # by which a contradiction must exceed what any other sentence entails


class _Loaded(NamedTuple):
    model: "Entailment"
    read: LRUCache[tuple[str, str], list[float]]  # Documents share many sentences.
    lock: threading.Lock


_models: LRUCache[object, _Loaded] = LRUCache(2)


@cached(_models, lock=(_loading := threading.Condition()), condition=_loading)
def _load(name: str, device: str, _identity: object) -> _Loaded:
    from enfold.model import hub
    from enfold.model.entailment import Entailment

    try:
        model = Entailment(name, hub.folder_of(name, None, False), device)
    except EnfoldError:
        raise
    except Exception as error:  # The hub client and the loaders share no narrower base.
        raise ModelUnavailable(
            f"judge_model: cannot load {name!r} ({cause_of(error)}). To work offline, run "
            "`hf download NAME --local-dir FOLDER` where there is a connection, and give that "
            "folder as judge_model. A search with judge 0 ranks by likeness alone"
        ) from error
    return _Loaded(model, LRUCache(1 << 22, lambda _: 1 << 8), threading.Lock())


def _hypothesis(point: str) -> str:
    """Written as a sentence, as all that the model has learnt from were."""
    return f"{point[0].upper()}{point[1:]}{'.' * (point[-1] not in '.!?')}"


def _ruling(case: Case, read: Sequence[Sequence[float]]) -> Judgement | None:
    """By the entailment and contradiction of the premises so far. None if it needs another."""
    entails, against = np.array(read).T
    denies, is_last = against * case.are_pointed[: len(read)], len(read) == len(case.premises)
    best, worst = int(entails.argmax()), int(denies.argmax())
    is_whole, lead = is_statement(case.point), entails[best] - denies[worst]
    if not is_whole and entails[best] >= max(PHRASE_BAR, against[best]):
        return Judgement("met", float(entails[best]), best)
    if not is_last:
        return None
    if is_whole and lead >= STATEMENT_BAR:
        return Judgement("met", float(entails[best]), best)
    if (doubt := denies[worst] - np.delete(entails, worst).max(initial=0)) >= CONTRADICTS:
        return Judgement("contradicted", float(doubt), worst)
    return Judgement("not_stated", float(1 - max(entails[best], denies[worst])))


class LocalJudge(NamedTuple):
    name: str
    device: str

    @property
    def identity(self) -> object:
        if not (folder := Path(self.name)).is_dir():
            return self.name
        stats = [(file.name, file.stat()) for file in sorted(folder.iterdir())]
        return self.name, tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)

    @property
    def cases_at_once(self) -> int:
        return 8 if gpu_of(self.device) is None else 256

    def _loaded(self) -> _Loaded:
        with budget.current().paused():
            if not (loaded := _load(*self, self.identity)).model.classifier.is_intact():
                with _loading:
                    _models.clear()
                return _load(*self, self.identity)
            return loaded

    def _read(self, pairs: list[tuple[str, str]]) -> list[list[float]]:
        model, read, lock = self._loaded()
        with lock:
            known = {pair: read[pair] for pair in pairs if pair in read}
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in known]:
            known.update(zip(new, model.probabilities(new).tolist(), strict=True))
            with lock:
                read.update(known)
        return [known[pair] for pair in pairs]

    def rule(self, cases: Sequence[Case]) -> list[Judgement]:
        """In rounds: a case's next premise is read only while none has decided it."""
        read: list[list[list[float]]] = [[] for _ in cases]
        rulings: dict[int, Judgement] = {}
        with forks.busy:
            while waiting := [at for at in range(len(cases)) if at not in rulings]:
                premises = (cases[at].premises[len(read[at])] for at in waiting)
                hypotheses = (_hypothesis(cases[at].point) for at in waiting)
                found = self._read(list(zip(premises, hypotheses, strict=True)))
                for at, probabilities in zip(waiting, found, strict=True):
                    read[at].append(probabilities)
                    if ruling := _ruling(cases[at], read[at]):
                        rulings[at] = ruling
        return [rulings[at] for at in range(len(cases))]
