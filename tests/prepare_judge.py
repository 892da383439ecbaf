"""Downloads and converts the default judge, unless that has been done."""

from enfold.engine.verdicts.judges import Case
from enfold.engine.verdicts.local_judge import LocalJudge
from enfold.schema.collections import DEFAULT_JUDGE_MODEL

if __name__ == "__main__":
    LocalJudge(DEFAULT_JUDGE_MODEL, "auto").rule([Case("baking", ["We bake bread."], [False])])
