"""A long graph that repeats itself, as calls of a few short ones.

An unrolled sequence or a stack of like layers takes as long to compile as it is. Its repeated part
is compiled once instead, for all the graphs that have it, until the whole has earned its own code.
"""

from __future__ import annotations

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.process.numpy_release import IS_SPIN_SHORT
from opgraft._graph.ir import Graph, Node, Value, placeholder
from opgraft._graph.rewrite import Rewriter, frozen
from opgraft._graph.structure import has_fixed_sizes, has_outputs_of_its_own, structure_of
from opgraft._runtime.graph_op import GraphOp

_LONG = 300  # Nodes.
_SHORTEST_PIECE = 64  # Nodes, so that the call of a piece costs little beside its work.
_FEWEST_REPEATS = 3
_PERIODS_TRIED = 24
_REMEMBERED = 256
_known: dict[Hashable, GraphOp] = {}


class Pieces:
    def __init__(self, graph: Graph, steps: list[tuple[Graph, GraphOp]]) -> None:
        self._graph, self._steps = graph, steps
        last = {value: number for number, (part, _) in enumerate(steps) for value in part.inputs}
        self._finished: list[list[Value]] = [[] for _ in steps]
        for value in last.keys() - set(graph.outputs):
            self._finished[last[value]].append(value)

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = dict(zip(self._graph.inputs, inputs, strict=True))
        for (part, run), finished in zip(self._steps, self._finished, strict=True):
            results = run([arrays[value] for value in part.inputs])
            arrays.update(zip(part.outputs, results, strict=True))
            for value in finished:
                del arrays[value]
        return [arrays[value] for value in self._graph.outputs]


def pieces_of(graph: Graph, name: str, device: Device) -> Pieces | None:
    """None unless that at least halves what there is to compile."""
    nodes, outputs = graph.nodes, set(graph.outputs)
    if len(nodes) < _LONG or not (has_outputs_of_its_own(graph) and has_fixed_sizes(graph)):
        return None
    if any(x.stype != "default" for node in nodes for x in (*node.inputs, *node.outputs)):
        return None
    parts = _as_graphs(list(_groups(nodes)), outputs)
    keys: list[Hashable] = [(structure_of(part), device) for part in parts]
    ops = {key: op for key in keys if (op := _known.get(key))}
    new = {key: part for key, part in zip(keys, parts, strict=True) if key not in ops}
    if 2 * sum(len(part.nodes) for part in new.values()) > len(nodes):
        return None
    counts = Counter(keys)
    for key, part in new.items():
        # A rare part's code saves little, unless BLAS's idle threads would slow the other parts.
        is_rare = counts[key] < _FEWEST_REPEATS and IS_SPIN_SHORT
        ops[key] = GraphOp(_apart(part), f"a part of {name}", device, must_pay=is_rare)
    if len(_known) > _REMEMBERED:
        _known.clear()
    _known.update(ops)
    return Pieces(graph, [(part, ops[key]) for part, key in zip(parts, keys, strict=True)])


def _groups(nodes: Sequence[Node]) -> Iterator[Sequence[Node]]:
    """The nodes in a valid order, cut so that many groups are alike."""
    numbers: dict[Hashable, int] = {}
    kind_of = {
        node: numbers.setdefault((node.op, frozen(node.attrs), *node.declared), len(numbers))
        for node in nodes
    }
    nodes = _with_rare_ones_early(nodes, kind_of)
    kinds, places = [kind_of[node] for node in nodes], defaultdict[int, list[int]](list)
    for position, kind in enumerate(kinds):
        places[kind].append(position)
    cuts, position = {0, len(nodes)}, 0
    while position < len(nodes):
        period, count = _longest_run(kinds, position, places[kinds[position]])
        end, length = position + period * count, period * -(-_SHORTEST_PIECE // period)
        if count >= _FEWEST_REPEATS and end - position >= _SHORTEST_PIECE:
            rest = end - (end - position) % length  # Each period from here on is a piece.
            cuts.update(range(position, rest, length), range(rest, end + 1, period))
            position = end
        else:
            position += 1
    return (nodes[start:stop] for start, stop in itertools.pairwise(sorted(cuts)))


def _with_rare_ones_early(nodes: Sequence[Node], kind_of: dict[Node, int]) -> list[Node]:
    """What differs from turn to turn, as `x[t]` does, goes right after what it is made of."""
    counts, feeders = Counter(kind_of.values()), set[Node]()
    is_rare = {node: counts[kind_of[node]] < _FEWEST_REPEATS for node in nodes}
    for node in reversed(nodes):
        if node in feeders or not is_rare[node]:
            feeders.update(value.node for value in node.inputs)
    places: dict[Node, int] = {}
    for position, node in enumerate(nodes):
        moves = is_rare[node] and node in feeders and not node.op.effects
        sources = (places.get(value.node, -1) for value in node.inputs)
        places[node] = max(sources, default=-1) if moves else position
    return sorted(nodes, key=places.__getitem__)


def _longest_run(kinds: list[int], start: int, places: list[int]) -> tuple[int, int]:
    """A period with which the kinds repeat from `start` on, and how often they do."""
    best, first = (1, 1), bisect.bisect(places, start)
    for period in (place - start for place in places[first : first + _PERIODS_TRIED]):
        end = start + period
        if best[1] > 1 and period % best[0] == 0 and end < start + best[0] * best[1]:
            continue
        while end < len(kinds) and kinds[end] == kinds[end - period]:
            end += 1
        count = (end - start) // period
        if count >= _FEWEST_REPEATS and count * period > best[0] * best[1]:
            best = period, count
    return best


def _as_graphs(groups: list[Sequence[Node]], wanted: set[Value]) -> list[Graph]:
    graphs, wanted = [], set(wanted)
    for group in reversed(groups):
        own = [value for node in group for value in node.outputs]
        outputs, made = tuple([value for value in own if value in wanted]), set(own)
        inputs = dict.fromkeys(x for node in group for x in node.inputs if x not in made)
        graphs.append(Graph(tuple(inputs), outputs, tuple(x for x in group if x.op.effects)))
        wanted.update(inputs)
    return graphs[::-1]


def _apart(part: Graph) -> Graph:
    """A copy with inputs of its own, so that no pass looks at what lies behind those."""
    inputs = tuple(placeholder(value.type) for value in part.inputs)
    rewriter = Rewriter(inputs, lambda _node: None)
    rewriter.copies.update(zip(part.inputs, inputs, strict=True))
    copy = rewriter.graph(part)
    return Graph(inputs, copy.outputs, copy.effects)
