"""Choosing the groups of nodes that a partitioner will replace.

Every group could be made one node, all at once, without the graph gaining a cycle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from opgraft._graft.native.v11.graph import VARIABLE, Node


class Selector(Protocol):
    """Steers the growth of one group. Nodes are given by their ids."""

    def starts(self, node: int) -> bool: ...

    def takes_input(self, member: int, candidate: int) -> bool: ...

    def takes_user(self, member: int, candidate: int) -> bool: ...

    def keeps(self, members: Sequence[int]) -> Sequence[int]: ...

    def reset(self) -> None:
        """Forget the group, which is about to be grown again from its first node."""


class Grouping:
    def __init__(self, nodes: Sequence[Node]) -> None:
        ids = {node: position for position, node in enumerate(nodes)}
        self._nodes = nodes
        self._inputs = [[ids[entry.node] for entry in node.inputs] for node in nodes]
        self._users: list[list[int]] = [[] for _ in nodes]
        for user, inputs in enumerate(self._inputs):
            for source in dict.fromkeys(inputs):
                self._users[source].append(user)
        self._group_of: dict[int, list[int]] = {}

    def groups(self, new_selector: Callable[[], Selector]) -> Iterator[list[Node]]:
        selector = None
        for first in range(len(self._nodes)):
            if not self._is_free(first):
                continue
            selector = selector or new_selector()
            if selector.starts(first):
                members, selector = self._group(first, selector), None
                self._group_of.update(dict.fromkeys(members, members))
                if members:
                    yield [self._nodes[member] for member in members]

    def _is_free(self, node: int) -> bool:
        return node not in self._group_of and self._nodes[node].op != VARIABLE

    def _group(self, first: int, selector: Selector) -> list[int]:
        excluded: set[int] = set()
        # Like MXNet, give up one node at a time, from the last, and grow the group again.
        while reentries := self._reentries(members := self._grown(first, selector, excluded)):
            excluded.add(max(reentries - {first} or set(members) - {first}))
            selector.reset()
        kept = set(selector.keeps(members)).intersection(members)
        while reentries := self._reentries(sorted(kept)):
            kept.remove(max(reentries))
        return sorted(kept)

    def _grown(self, first: int, selector: Selector, excluded: set[int]) -> list[int]:
        members, closed = [first], {first, *excluded}
        for member in members:  # It grows meanwhile, breadth first.
            for neighbours, takes in (
                (self._inputs[member], selector.takes_input),
                (self._users[member], selector.takes_user),
            ):
                for other in neighbours:
                    if other not in closed and self._is_free(other) and takes(member, other):
                        closed.add(other)
                        members.append(other)
        return sorted(members)

    def _reentries(self, members: Sequence[int]) -> set[int]:
        """The members at which a path that left the group comes back in."""
        inside, found = set(members), set[int]()
        pending = [user for member in members for user in self._users[member] if user not in inside]
        visited: set[int] = set()
        while pending:
            if (node := pending.pop()) not in visited:
                together = self._group_of.get(node, [node])
                visited.update(together)
                for user in (user for each in together for user in self._users[each]):
                    (found.add if user in inside else pending.append)(user)
        return found
