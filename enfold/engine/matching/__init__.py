"""Which stored tokens or texts may stand in for an element of a query.

Matching has a direction: one element is *wanted*, and the other is *had* and must satisfy it. Under
`contains` the query's element is wanted; under `within` the stored one is. A word is *met* when the
other text has one that matches it. A *source* gives a reason to match, and a *veto* overrules it.
"""
