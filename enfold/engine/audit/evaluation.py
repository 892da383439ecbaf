"""How well a collection is served: recall, leakage and latency on queries drawn from it."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from enfold.engine.audit.recall import Answer, audit
from enfold.engine.database import LocalDatabase
from enfold.engine.progress import Progress
from enfold.engine.training.recipes import recipe_for
from enfold.engine.training.run import contest
from enfold.engine.training.study import REPORTING, Study
from enfold.schema.base import parse
from enfold.schema.collections import Evaluation, Settings
from enfold.schema.search import SearchRequest
from enfold.schema.search_reply import SearchReply

AUDITED_TOGETHER = 50


def evaluate(
    database: LocalDatabase, name: str, queries: int, min_recall: float, progress: Progress
) -> Evaluation:
    study = Study(database.collection(name).snapshot(), seed=0)
    drawn = (study.draw(study.sets.row(row)) for row in study.sources(REPORTING, queries + 1))
    warm_up, *requests = (
        parse(SearchRequest, {"collection": name, "elements": elements, "min_recall": min_recall})
        for elements in drawn
    )
    database.search(warm_up)
    seconds, leakages, counted = [], [], []
    for at in range(0, queries, AUDITED_TOGETHER):
        answers = []
        for request in requests[at : at + AUDITED_TOGETHER]:
            progress("Evaluating", at, queries)
            started = time.perf_counter()
            SearchReply.model_validate_json((trace := database.traced(request)).replies[0])
            seconds.append(time.perf_counter() - started)
            leakages.append(trace.funnel(0).leakage)
            answers.append(Answer.of(trace, 0))
        counted += audit(database.store, study.kind, answers)
    progress("Evaluating", queries, queries)
    found, missed, wrong = np.sum(counted, axis=0).tolist()
    return Evaluation(
        queries=queries,
        found=found,
        missed=missed,
        wrong=wrong,
        recall=found / (found + missed) if found + missed else None,
        leakage=float(np.mean(leakages)),
        mean_ms=1000 * float(np.mean(seconds)),
        p50_ms=1000 * float(np.median(seconds)),
        p99_ms=1000 * float(np.quantile(seconds, 0.99)),
        encoder=study.snapshot.encoder,
    )


class Trial(NamedTuple):
    width: int
    initialised: float  # leakage
    trained: float


def try_widths(
    database: LocalDatabase, name: str, widths: Sequence[int], progress: Progress
) -> Iterator[Trial]:
    """Trains an encoder of each width, within one training's time in all, and keeps none."""
    study = Study(database.collection(name).snapshot(), seed=0)
    config, exam = database.config, None
    settings = study.settings.model_dump()
    for width in widths:
        study.settings = parse(
            Settings, settings | {"encoder": settings["encoder"] | {"width": width}}
        )
        recipe = recipe_for(study, config.device)
        _, start, best = contest(study, recipe, config.train_seconds / len(widths), progress)
        exam = exam or study.exam(recipe, REPORTING, start.entrant)
        yield Trial(
            width, *(study.leakage(scored.entrant, exam) for scored in (start, best or start))
        )
