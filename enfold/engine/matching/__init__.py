"""Which stored tokens or texts may stand in for an element of a query."""
