"""Each kind of write that a swap could lose, to a collection with the sets p and q."""

WRITES = {
    "insert": lambda live: live.insert([{"id": "x", "elements": ["new"]}]),
    "overwrite": lambda live: live.insert([{"id": "p", "elements": ["new"]}]),
    "edit": lambda live: live.update_sets([{"id": "p", "metadata": {"n": 1}}]),
    "delete": lambda live: live.delete("p"),
    "delete by filter": lambda live: live.delete_where({"name": "p"}),
    "rules": lambda live: live.update(aliases=[["a", "b"]]),
    "lexicon": lambda live: live.set_lexicon([{"name": "second"}]),
    "no lexicon": lambda live: live.delete_lexicon(),
}


def state_of(collection):
    return collection.info().aliases, collection.lexicon(), list(collection.iter_sets())
