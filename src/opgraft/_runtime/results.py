"""Giving the caller of a graph the arrays that eager code would have returned.

A graph's outputs are new arrays in C order. Eager code may also return an input, one array twice, a
view of either, or an array whose axes lie in another order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opgraft._core.array import Array, apply
from opgraft._core.device_data import on_host
from opgraft._core.layout import inverse_permutation
from opgraft._core.op import Op
from opgraft._core.size import TracedSize
from opgraft._core.types import INT64, Attrs, map_leaves
from opgraft._core.views import order_of, step_of, untracked, view
from opgraft._graph.capture import Capture
from opgraft._ops.create import full
from opgraft._ops.shape import transpose


class _Arrays(NamedTuple):
    """Those of one run."""

    inputs: Sequence[Array]
    outputs: Sequence[Array]
    made: list[Array]


@dataclass
class _Input:
    position: int

    def make(self, arrays: _Arrays) -> Array:
        return arrays.inputs[self.position]


@dataclass
class _Output:
    position: int
    order: tuple[int, ...] | None = None  # The graph gives it transposed, as it lies in memory.
    is_scalar: bool = False

    def make(self, arrays: _Arrays) -> Array:
        array = arrays.outputs[self.position]
        if self.order is not None:
            array = view(array, transpose, axes=inverse_permutation(self.order))
            array.base = None  # Nothing else is on its memory.
        array.buffer.is_scalar = self.is_scalar
        return array


@dataclass
class _Detached:
    source: int

    def make(self, arrays: _Arrays) -> Array:
        return arrays.made[self.source].detached()


@dataclass
class _View:
    source: int
    op: Op
    indices: list[_Output]
    attrs: Attrs  # With an `_Output` for each size that varies.
    tracks: bool

    def make(self, arrays: _Arrays) -> Array:
        def number(leaf: Any) -> Any:
            return int(on_host(leaf.make(arrays).data)) if type(leaf) is _Output else leaf

        indices = [index.make(arrays) for index in self.indices]
        array = view(arrays.made[self.source], self.op, *indices, **map_leaves(number, self.attrs))
        return array if self.tracks else untracked(array)


class _Recipe(NamedTuple):
    memory: _Input | _Output | _Detached | _View
    is_protected: bool = False
    # The output whose place on the tape it takes, since other results may be computed from it.
    twin: int | None = None


class Results(NamedTuple):
    """How to make a call's results from its graph's inputs and outputs."""

    recipes: list[_Recipe]
    chosen: list[int]

    def of(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        arrays = _Arrays(inputs, outputs, [])
        for memory, is_protected, twin in self.recipes:
            arrays.made.append(array := memory.make(arrays))
            if is_protected:
                array.protected()
            if twin is not None:
                array.entry = outputs[twin].entry
        return [arrays.made[position] for position in self.chosen]

    def scalars(self) -> list[bool] | None:
        """If each result is just the output at its position: whether it is a scalar."""
        memories = [recipe.memory for recipe in self.recipes]
        flags = [type(memory) is _Output and memory.is_scalar for memory in memories]
        plain = [_Recipe(_Output(position, None, flag)) for position, flag in enumerate(flags)]
        return flags if self.recipes == plain and self.chosen == [*range(len(flags))] else None

    @property
    def are_the_outputs(self) -> bool:
        plain = [_Recipe(_Output(position)) for position in range(len(self.chosen))]
        return self.recipes == plain


def plan_results(capture: Capture, results: Sequence[Array]) -> tuple[list[Array], Results]:
    """What the graph must compute, and how the results follow. It may add ops to the capture."""
    capture.show(results)
    positions = {array: position for position, array in enumerate(capture.inputs)}
    buffers = Counter(array.buffer for array in set(results))
    outputs: list[Array] = []
    recipes: list[_Recipe] = []
    made: dict[Array, int] = {}

    def computed(array: Array) -> _Output:
        outputs.append(array)
        return _Output(len(outputs) - 1)

    def size(leaf: Any) -> Any:
        attrs = {"shape": (), "value": leaf, "dtype": INT64}
        return computed(apply(full, (), attrs)) if type(leaf) is TracedSize else leaf

    def own(array: Array) -> _Output:
        order = None if array.is_contiguous else order_of(array)
        stored = array if order is None else transpose(array, axes=order)
        return _Output(computed(stored).position, order, array.buffer.is_scalar)

    def shared(array: Array) -> _Detached | _View:
        source = made[capture.sharing.sources[array]]
        if (step := step_of(array)) is None:
            return _Detached(source)
        op, indices, attrs, tracks = *step, array.link.tracks
        return _View(source, op, [*map(computed, indices)], map_leaves(size, attrs), tracks)

    def recipe(array: Array, is_own: bool) -> _Recipe:
        if array.variable is not None:
            capture.abandon("it attaches a gradient to one of its results")
        memory = own(array) if is_own else shared(array)
        is_rebuilt = type(memory) is _View or (is_own and not array.is_contiguous)
        has_twin = is_rebuilt and (capture.is_recording or array.entry is not None)
        return _Recipe(
            memory, not array.is_writable, computed(array).position if has_twin else None
        )

    for result in results:
        lineage = list(capture.sharing.lineage(result))
        is_alone = lineage[-1] not in positions and buffers[result.buffer] == 1
        if is_alone and result.is_contiguous:
            del lineage[1:]  # No write could tell it from an array of its own.
        for array in reversed(lineage):
            if array in positions and array not in made:
                recipes.append(_Recipe(_Input(positions[array])))
            elif array not in made:
                recipes.append(recipe(array, array is lineage[-1]))
            made.setdefault(array, len(made))
    return outputs, Results(recipes, [made[result] for result in results])
