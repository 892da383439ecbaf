"""Reading a lexicon from a table, the API's JSON, lines of paths, SKOS or Open Food Facts' JSON."""
