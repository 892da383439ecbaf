"""Whether raw ingredient lines match as the names that they hold do."""

from collections import Counter

import enfold
from benchmarks.matching.allergens import BRANCHES
from benchmarks.matching.shelves import dropped, found, read, shelf

QUERIES = 200


def measure(db: enfold.Database) -> None:
    pairs = {(row["line"].strip(), row["name"].strip()) for row in read("lines/labelled.json.gz")}
    lines = shelf(db, "lines", (line for line, _ in pairs), "ingredients")
    names = shelf(db, "names", (name for _, name in pairs), "ingredients")
    counts = Counter(name.casefold() for _, name in sorted(pairs) if "or" not in name.split())
    common = [name for name, _ in counts.most_common(QUERIES)]
    both = by_line = by_name = 0
    for asked in common:
        line_hits, name_hits = found(lines, [asked]), found(names, [asked])
        by_line += sum(line in line_hits for line, _ in pairs)
        by_name += sum(name in name_hits for _, name in pairs)
        both += sum(line in line_hits and name in name_hits for line, name in pairs)
    print(f"{len(pairs):,} lines: recall {both / by_name:.4f}, precision {both / by_line:.4f}")
    for title, exclusions in (("those names", common), ("the 14 allergens", BRANCHES)):
        due = survivors = 0
        for asked in exclusions:
            gone, names_gone = dropped(lines, exclude=[asked]), dropped(names, exclude=[asked])
            stay = [
                line.casefold() not in gone for line, at in pairs if at.casefold() in names_gone
            ]
            due, survivors = due + len(stay), survivors + sum(stay)
        print(f"Excluding {title}: {survivors} of {due:,} lines stay though their name is dropped")
