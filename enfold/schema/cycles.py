"""Finding and cutting cycles among links, without recursion."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def cut_cycles(links: Mapping[Node, list[Node]], choose: Callable[[list[Node]], int]) -> None:
    """Removes links until no cycle is left. `links` must not list a link twice.

    `choose` gets each cycle with its first node repeated at the end, and gives the place of the
    node whose link to the next one goes. It may raise instead. graphlib would find one cycle for
    each pass over the whole graph; this finds them all in one.
    """
    cleared: set[Node] = set()  # No cycle can be reached from these.
    for root in links:
        if root in cleared:
            continue
        path, depth_of = [root], {root: 0}
        untried: list[Iterator[Node]] = [iter(tuple(links[root]))]
        while path:
            target = next(untried[-1], None)
            if target is None:
                cleared.add(path[-1])
                del depth_of[path.pop()], untried[-1]
            elif target in depth_of:
                cycle = [*path[depth_of[target] :], target]
                place = choose(cycle)
                links[cycle[place]].remove(cycle[place + 1])
                while path[-1] != cycle[place]:
                    del depth_of[path.pop()], untried[-1]
            elif target not in cleared and target in links:
                depth_of[target] = len(path)
                path.append(target)
                untried.append(iter(tuple(links[target])))


def describe_cycle(names: list[str]) -> str:
    """In one line, however long the cycle is."""
    if len(names) > 9:
        names = [*names[:4], f"({len(names) - 8:,} more)", *names[-4:]]
    return " → ".join(names)
