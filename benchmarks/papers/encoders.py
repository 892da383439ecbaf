"""Each encoder as a real collection's: its leakage, with every answer checked by brute force."""

from functools import partial

from benchmarks.corpora import CORPORA, numbered
from benchmarks.papers.runs import Result, markdown, publish, remembered
from benchmarks.papers.serving import scratch_database
from enfold.engine.audit.evaluation import evaluate
from enfold.engine.progress import silent
from enfold.schema.collections import ENCODERS, Settings

SETS = {"retail": 10_000, "recipes": 3000, "shapes": 400}
QUERIES = 300


def _measure(name: str, encoder: str) -> Result:
    corpus = CORPORA[name]
    with scratch_database() as database:
        settings = Settings(encoder={"name": encoder}, auto_train=False, **corpus.settings)
        collection = database.create(name, settings)
        collection.insert(numbered(corpus.load()[: SETS[name]]))
        report = collection.train()
        checked = evaluate(database, name, QUERIES, 1, silent)
    assert checked.found and not checked.missed and not checked.wrong, checked
    leakages = {"untrained": report.leakage_before, "leakage": report.leakage_after}
    return leakages | {"width": report.encoder.width}


def encoders() -> None:
    def cell(name: str, encoder: str) -> str:
        if encoder not in ENCODERS[CORPORA[name].settings["kind"]]:
            return ""
        result = remembered((encoder, name, SETS[name]), partial(_measure, name, encoder))
        return f"{result['leakage']:.1e}, {result['width']:,} wide"

    rows = [
        [f"`{encoder}`", *(cell(name, encoder) for name in SETS)] for encoder in ENCODERS["text"]
    ]
    header = ["", *(f"{count:,} of {name}" for name, count in SETS.items())]
    publish("encoders", markdown(header, rows))
