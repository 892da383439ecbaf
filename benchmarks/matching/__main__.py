"""python -m benchmarks.matching: scores labelled queries, raw lines, allergens and diets."""

import argparse
import tempfile

import enfold
from benchmarks.matching import allergens, labels, lines

PARTS = {"labels": labels.measure, "lines": lines.measure, "allergens": allergens.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--data", help="a folder that keeps the embedded texts between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, enfold.open(arguments.data or scratch) as db:
        for name in [arguments.only] if arguments.only else PARTS:
            PARTS[name](db)


if __name__ == "__main__":
    main()
