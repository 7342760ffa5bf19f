"""Finding the shapes and dtypes of a symbol's variables and outputs from those of some variables.

Each node is evaluated on abstract arrays as soon as its inputs are known. Until then it passes on
what it can, in both directions: what its operator's `refine` declares and what probing proves.
Only when that teaches nothing more comes the convention that the operands of an elementwise
operator have one shape.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, KindError, UnsupportedError
from opgraft._core.process.collector import collector_paused
from opgraft._core.state import changed
from opgraft._core.types import (
    FLOAT32,
    STYPE_CODES,
    DType,
    TensorType,
    map_leaves,
)
from opgraft._formats.literal import parse
from opgraft._graph.ir import Value
from opgraft._graph.rewrite import frozen
from opgraft._operators.classic.elementwise import FOR_EQUAL_SHAPES
from opgraft._symbol.composition import Port, SymbolNode, ordered
from opgraft._symbol.drafts import is_draft, latest
from opgraft._symbol.evaluation import Results, evaluate_node, refined
from opgraft._symbol.inference.abstract import TypesOnly, abstract_array
from opgraft._symbol.inference.dtypes import declared_dtype, infer_dtypes, wanted_dtypes
from opgraft._symbol.inference.partial import Partial, as_partial, is_complete, merged, spelled
from opgraft._symbol.inference.probing import (
    Facts,
    Probe,
    alike,
    is_elementwise,
    lengths_of,
    probed,
)
from opgraft._symbol.inference.refusal import unless_refused

_STYPES = {str(code): stype for stype, code in STYPE_CODES.items()}


def declared_shape(variable: SymbolNode) -> Partial | None:
    # A file does not say in which mode a 0 was written, so it is never taken for a length.
    shape = parse(variable.attrs.get("__shape__", "None"))
    return () if shape == () and mode.shape else as_partial(shape, False)


def declared_stype(variable: SymbolNode) -> str:
    return _STYPES.get(variable.attrs.get("__storage_type__", ""), "default")


def _proven(node: SymbolNode, facts: Facts) -> Facts:
    if len(set(node.inputs)) == 1 and is_elementwise(node):
        return dict.fromkeys([*node.inputs, Port(node)], alike(node, facts)[node.inputs[0]])
    return probed(Probe.consequences, node, facts)


def _of_one_shape(node: SymbolNode, facts: Facts) -> Facts:
    """The operators that in MXNet need operands of one shape, though here they broadcast."""
    is_strict = node.operator is not None and node.operator.name in FOR_EQUAL_SHAPES
    return alike(node, facts) if is_strict else {}


def _forced(node: SymbolNode, facts: Facts) -> Facts:
    return probed(Probe.forced, node, facts)


def _unbroadcast(node: SymbolNode, facts: Facts) -> Facts:
    return alike(node, facts, broadcasts=True) if is_elementwise(node) else {}


Rule = Callable[[SymbolNode, Facts], Facts]
_RULES: Sequence[Rule] = _proven, _of_one_shape, _forced, _unbroadcast  # The surest first.


class Inference:
    """What follows from the given shapes, dtypes and storage types, which are by variable name."""

    def __init__(
        self,
        ports: Sequence[Port],
        shapes: Mapping[str, Partial | None],
        dtypes: Mapping[str, DType],
        stypes: Mapping[str, str] | None = None,
    ) -> None:
        self.nodes, self.shapes = ordered(ports), dict[str, Partial | None]()
        variables = [node for node in self.nodes if node.operator is None]
        self.dtypes = {v.name: dtype for v in variables if (dtype := declared_dtype(v)) is not None}
        self.dtypes.update(dtypes)
        self.stypes = {v.name: declared_stype(v) for v in variables} | dict(stypes or {})
        for variable in variables:
            given = shapes.get(variable.name)
            self._learn(variable.name, declared_shape(variable) if given is None else given)
        self._results: Results = {}
        self._typical: dict[Hashable, list[Array]] = {}  # An unrolled symbol repeats its nodes.
        self._facts: Facts = {}  # About the outputs of nodes that cannot be evaluated yet.
        self._tried: dict[tuple[SymbolNode, Rule], Facts] = {}
        self._likely_dtype = functools.cache(lambda: infer_dtypes(ports, self.dtypes))
        with changed(recording=False, training=False), collector_paused():
            while self._sweep() or any(map(self._apply, _RULES)):
                pass

    def shape(self, port: Port) -> Partial | None:
        if port.node.operator is None:
            return self.shapes.get(port.node.name)
        return self._facts.get(port) if (array := self.array(port)) is None else lengths_of(array)

    def array(self, port: Port) -> Array | None:
        node = port.node
        if node.operator is None and is_complete(shape := self.shapes.get(node.name)):
            dtype = self.dtypes.get(node.name, FLOAT32)
            return abstract_array(TensorType(shape or (), dtype, self.stypes[node.name]))
        return self._results[node][port.index] if self._results.get(node) else None

    def _pending(self) -> list[SymbolNode]:
        return [n for n in self.nodes if n.operator is not None and n not in self._results]

    def _sweep(self) -> bool:
        """Evaluate the nodes that can be, and say if that taught anything."""
        before = len(self._results), dict(self.shapes)
        for node in self._pending():
            self._refine(node)
            self._evaluate(node)
        with changed(tracer=TypesOnly()):
            self._results = {node: list(map(latest, xs)) for node, xs in self._results.items()}
        return before != (len(self._results), self.shapes)

    def _apply(self, rule: Rule) -> bool:
        """Put the other nodes to a rule, down the graph and up again; say if it taught anything."""
        has_taught, pending = False, self._pending()
        for node in (*pending, *reversed(pending)):
            facts = self._facts_about(node)
            if facts and self._tried.get((node, rule)) != facts:
                self._tried[node, rule] = facts
                for port, shape in rule(node, facts).items():
                    has_taught |= self._note(port, shape)
                if (
                    has_taught and rule is not _proven
                ):  # Its consequences come before the next rule.
                    break
        return has_taught

    def _facts_about(self, node: SymbolNode) -> Facts:
        ports = (*node.inputs, *(Port(node, index) for index in range(node.count)))
        return {
            # In a classic symbol, such as `zeros((0, 8))`, an empty axis is one that is left open.
            port: shape if mode.shape else tuple(n or None for n in shape)
            for port in ports
            if (shape := self.shape(port)) is not None
        }

    def _note(self, port: Port, shape: Partial) -> bool:
        """Keep what is new in `shape`. A contradiction is left to be raised by an evaluation."""
        old = self.shape(port)
        if port.node in self._results or (new := merged(old, shape)) is None or new == old:
            return False
        if port.node.operator is None:
            self.shapes[port.node.name] = new
        else:
            self._facts[port] = new
        return True

    def _known(self, node: SymbolNode) -> dict[Port, Array]:
        return {port: array for port in node.inputs if (array := self.array(port)) is not None}

    def _refine(self, node: SymbolNode) -> None:
        known = self._known(node)
        if len(known) == len(set(node.inputs)):
            return
        shapes = {}
        with _tolerance(known):
            shapes = refined(node, known)
        for port, shape in shapes.items():
            if port not in known and all(isinstance(n, int) for n in shape):
                if port.node.operator is None:
                    self._learn(port.node.name, shape)
                else:
                    self._note(port, shape)

    def _evaluate(self, node: SymbolNode) -> None:
        if len(self._known(node)) < len(set(node.inputs)):
            return
        if node.inputs and not any(map(self._is_typed, node.inputs)):
            self.dtypes[node.inputs[0].node.name] = self._first_dtype(node.inputs[0])
        typed = {port: x.dtype for port, x in self._known(node).items() if self._is_typed(port)}
        self.dtypes |= {port.node.name: x for port, x in wanted_dtypes(node, typed).items()}
        arrays = self._known(node)
        if (key := _likeness(node, arrays)) in self._typical:
            self._results[node] = self._typical[key]
            return
        self._results[node] = []  # Unless it is evaluated, only real values can tell.
        with suppress(UnsupportedError), _tolerance(arrays), changed(tracer=TypesOnly()):
            self._results[node] = results = evaluate_node(node, arrays)
            if key is not None and all(map(_is_settled, results)):
                self._typical[key] = results

    def _first_dtype(self, variable: Port) -> DType:
        """A variable that starts a branch has the dtype that the branch meets, or else float32."""
        is_mixed = any(dtype.kind == "f" and dtype != FLOAT32 for dtype in self.dtypes.values())
        likely = self._likely_dtype()(variable) if is_mixed else None
        return FLOAT32 if likely is None else likely

    def _is_typed(self, port: Port) -> bool:
        return port.node.operator is not None or port.node.name in self.dtypes

    def _learn(self, name: str, shape: Partial | None) -> None:
        if shape is not None:
            if (both := merged(self.shapes.get(name), shape)) is None:
                raise ArgumentError(
                    f"{name} has shape {spelled(self.shapes[name])}, but is used as "
                    f"{spelled(shape)}"
                )
            self.shapes[name] = both


def _is_settled(array: Array) -> bool:
    """Whether its type says all: it has no values, no length that varies and none left open."""
    return type(value := array.buffer.data) is Value and value.is_fixed and not is_draft(array)


def _likeness(node: SymbolNode, arrays: Mapping[Port, Array]) -> Hashable:
    """What is equal for nodes whose results have the same types, or None."""
    if not arrays or not all(map(_is_settled, arrays.values())):
        return None
    given = map_leaves(
        lambda x: arrays[x].data.type if type(x) is Port else x, dict(node.arguments)
    )
    return node.operator, frozen(given)


def _tolerance(arrays: Mapping[Port, Array]) -> AbstractContextManager[None, bool | None]:
    """An error on fixed shapes is the user's to see. An operator may be unable to use others."""
    is_fixed = all(is_static(*array.actual_shape) for array in arrays.values())
    return nullcontext() if is_fixed else unless_refused(KindError)
