"""Predicting with a function that a text determines, such as a saved model, with no trace at all.

Its sealed region is on the disk under that text, so a new process answers at full speed at once.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter, call, is_
from types import ModuleType
from typing import TYPE_CHECKING, Any

from numpy import ndarray

from opgraft._codegen import disk_cache
from opgraft._core.array import Array, quietly
from opgraft._core.buffer import Buffer
from opgraft._core.device import HOST, Device
from opgraft._core.op import Op
from opgraft._core.process import settings
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.collector import collector_paused, loading_for_good
from opgraft._core.process.locks import Lock, cached_property
from opgraft._core.state import call_traced
from opgraft._core.types import Attrs, Tensor, TensorType
from opgraft._graph.ir import Graph, Value, placeholder
from opgraft._graph.staging import Staging
from opgraft._graph.structure import has_outputs_of_its_own
from opgraft._runtime.parking import ParkedModel

if TYPE_CHECKING:
    from opgraft._runtime.program import Program

Function = Callable[[Sequence[Array]], Sequence[Array]]
_WORTH_SERVING = 1 << 20  # Bytes of weights. With fewer, a trace and an interpreter do as well.
_MOST_SHAPES = 2  # Any further ones get a trace, whose lengths can vary.
_MOST_OPS = 5000
# A model has hundreds of weights, and `map` with these runs no Python.
_DATA, _TYPE = attrgetter("buffer.data"), attrgetter("shape", "dtype")
_IS_SHARED, _LAYOUT = attrgetter("buffer.shared"), attrgetter("layout")


class Server:
    def __init__(self, name: str, text: Callable[[], str | None]) -> None:
        """`text` gives None if no text determines the function."""
        self._name, self._text, self._lock = name, text, Lock()
        self._models: dict[Any, _Model | None] = {}
        self._latest: tuple[Sequence[weakref.ref[ndarray]], str] = (), ""
        self._parking = threading.Lock()  # It is taken once, and for good.
        self._parked: tuple[object, ParkedModel] | None = None

    def __call__(
        self, function: Function, arrays: Sequence[Array], weights: int, context: object
    ) -> list[Array] | None:
        """None, with nothing done, if it must be traced. The first so many arrays seldom change."""
        held = arrays[:weights]
        if any(map(_IS_SHARED, arrays)) or any(map(_LAYOUT, held)):
            return None
        inputs = [x.data for x in arrays[weights:]]
        kind = context, [(type(x), x.shape, x.dtype) for x in inputs]
        if (results := self._of_parked(kind, held, inputs)) is None:
            if (model := self._model_for(function, held, inputs, context)) is None:
                return None
            if (sealed := model.worth_parking) and self._parking.acquire(blocking=False):
                self._parked = kind, ParkedModel(sealed, held)
            results = self._of_parked(kind, held, inputs) or model.run([*map(_DATA, held), *inputs])
        device = arrays[-1].buffer.device
        return None if results is None else [Array(Buffer(result, device)) for result in results]

    def _of_parked(
        self, kind: object, weights: Sequence[Array], inputs: Sequence[ndarray]
    ) -> Sequence[ndarray] | None:
        """Any other way needs the weights back, and they are not parked again."""
        parked = self._parked
        if parked and parked[0] == kind and (results := parked[1].run(weights, inputs)):
            return results
        self._parked = None
        return None

    def _model_for(
        self, function: Function, weights: Sequence[Array], inputs: Sequence[Any], context: object
    ) -> _Model | None:
        data, count = [*map(_DATA, weights), *inputs], len(weights)
        if {*map(type, data)} != {ndarray}:
            return None
        key = context, self._types_of(data[:count]), *map(_TYPE, inputs)
        if key not in self._models:
            with self._lock.here():
                if key not in self._models and len(self._models) < _MOST_SHAPES:
                    self._models[key] = self._model(function, data, count, key)
        return self._models.get(key)

    def _types_of(self, weights: Sequence[ndarray]) -> str:
        """In words, since a string keeps its hash."""
        known, words = self._latest
        if len(known) != len(weights) or not all(map(is_, map(call, known), weights)):
            words = repr([(x.shape, x.dtype.str) for x in weights])
            self._latest = list(map(weakref.ref, weights)), words
        return words

    def _model(
        self, function: Function, data: Sequence[ndarray], weights: int, key: object
    ) -> _Model | None:
        is_small = sum(x.nbytes for x in data[:weights]) < _WORTH_SERVING
        if is_small or settings.jit_mode() == "never" or (text := self._text()) is None:
            return None
        model = _Model(self._name, function, [TensorType(*_TYPE(x)) for x in data], weights)
        with collector_paused():
            return model if model.open(disk_cache.key_of(text, repr(key))) else None


class _Model:
    def __init__(self, name: str, function: Function, types: list[TensorType], weights: int):
        self._name, self._function, self._types, self._weights = name, function, types, weights
        self.sealed: Any = None

    def open(self, description: str) -> bool:
        sealed = _sealing()
        self.sealed = sealed.load(key := sealed.key_of(description))
        if self.sealed is None and (graph := self._graph) is not None:
            self.sealed = back_ends.cpu().sealed(graph, self._name, self._steady(graph))
            if self.sealed is not None:
                self.sealed.store(key)
        vars(self).pop("_graph", None)
        return self.sealed is not None

    @property
    def worth_parking(self) -> Any:
        """Its sealed region, if that has a weight to park."""
        sealed = self.sealed
        return sealed if sealed and any(part.is_reversible for part in sealed.parts) else None

    def run(self, data: Sequence[ndarray]) -> Sequence[ndarray] | None:
        if (usual := self.sealed) is not None and (results := usual.run(data)) is not None:
            return results
        self.sealed = usual = None
        try:
            return quietly(self._program.run, data, True) if self._program else None
        except Exception:  # The symbol's own operators word it better.
            return None

    @cached_property
    def _program(self) -> Program | None:
        """For data that the sealed region does not take."""
        from opgraft._runtime.program import Program  # A stored region needs none of this.

        graph = self._graph
        return None if graph is None else Program(graph, self._name, HOST, self._steady(graph))

    @cached_property
    def _graph(self) -> Graph | None:
        from opgraft._passes.pipeline import Lowering  # A stored region needs none of this.

        staging, inputs = _Short(), tuple(map(placeholder, self._types))
        try:
            results = call_traced(staging, self._function, list(map(staging.holding, inputs)))
            outputs = tuple(map(staging.value, results))
        except Exception:  # If it is a real fault, a trace raises it again.
            return None
        if not staging.is_self_contained or any(_is_a_view_of(inputs, x) for x in outputs):
            return None
        graph = Lowering(Graph(inputs, outputs)).graph
        is_native = all(map(back_ends.cpu().is_native, graph.nodes))
        return graph if is_native and has_outputs_of_its_own(graph) else None

    def _steady(self, graph: Graph) -> set[Value]:
        return set(graph.inputs[: self._weights])


@functools.cache
def _sealing() -> ModuleType:
    """Unlike the whole back end, it loads no compiler."""
    with loading_for_good():
        from opgraft._cpu import sealed
    return sealed


class _Short(Staging):
    """It gives up on a function that would unroll a long loop."""

    _count = 0

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Tensor:
        self._count += 1
        if self._count > _MOST_OPS:
            self.abandon("it is too long")
        return super().apply(op, operands, attrs, device)


def _is_a_view_of(inputs: Collection[Value], value: Value) -> bool:
    from opgraft._passes.views import is_free  # A stored region needs none of this.

    while is_free(value.node) and value.node.inputs:
        value = value.node.inputs[0]
    return value in inputs
