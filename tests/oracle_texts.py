"""The word rules of the reference, for the brute force. It imports nothing from the product."""

import re

IRREGULAR = {"leaves": "leaf", "loaves": "loaf", "halves": "half", "knives": "knife"}


def singular(word):
    if word in IRREGULAR:
        return IRREGULAR[word]
    return re.sub(r"(?<=..)ies$", "y", re.sub(r"(?<=o)es$|(?<=..[^se])s$|(?<=[^io]e)s$", "", word))


def words(text):
    return [singular(word) for word in re.findall(r"\d+(?:[.,/]\d+)*|[^\W\d_]+[+#]*", text)]


def hold_the_words(wanted, had, rule):
    wanted, had = words(wanted), words(had)
    if not wanted or rule == "off":
        return False
    return set(wanted) <= set(had) if rule == "any" else had[-len(wanted) :] == wanted


def _is_negated(text):
    return bool(re.search(r"\b(no|not|never|without|cannot)\b|n't\b", text, re.IGNORECASE))


def _denied(text):
    found = re.findall(r"(\w+)\W+free\b(?!\W+range)|\bnon\W+(\w+)", text, re.IGNORECASE)
    return {singular(before or after) for before, after in found}


def terms_agree(wanted, had):
    if not {word for word in words(wanted) if word[0].isdigit()} <= set(words(had)):
        return False
    if _is_negated(wanted) or _denied(wanted):
        return bool(_is_negated(had) or _denied(had))
    return not _is_negated(had) and not _denied(had) & set(words(wanted))
