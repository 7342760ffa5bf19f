"""Shapes that a classic symbol leaves to its users, as in `random.normal() + data`.

In MXNet that is a draw for each element of the data, not one for all. As with an open length, the
array keeps a recipe, which an operator on equal shapes follows. A `hybrid_forward` is exempt, since
it must give what it gives on arrays.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.types import Shape, leaves, map_leaves
from opgraft._frontend.composition import Compute, SymbolNode, named_arguments, positional
from opgraft._frontend.mode import mode
from opgraft._frontend.naming import scopes
from opgraft._frontend.synonyms import FOR_EQUAL_SHAPES
from opgraft._frontend.table import Arguments, Operator
from opgraft._graph.size import example_of

_recipes: weakref.WeakKeyDictionary[Array, Callable[[Shape], Array]] = weakref.WeakKeyDictionary()


def once_for_each_size(recipe: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Keep a recipe's results, so that all the users of a random array see the same draws."""
    results: dict[Shape, Any] = {}

    def remembered(size: Any) -> Any:
        key = tuple(map(example_of, leaves(size)))
        if key not in results:
            results[key] = recipe(size)
        return results[key]

    return remembered


def has_recipe(array: Array) -> bool:
    return array in _recipes


def _is_draw(operator: Operator) -> bool:
    return operator.name.startswith("_random_") and "shape" in operator.signature.parameters


def is_shapeless_draw(operator: Operator, arguments: Arguments) -> bool:
    shape = arguments.get("shape") if _is_draw(operator) else 1
    return shape is None or (shape == () and not mode.shape)


def open_nodes(nodes: Sequence[SymbolNode]) -> set[SymbolNode]:
    """Those of `nodes`, which are in order, whose results may have a recipe."""
    found = set[SymbolNode]()
    for node in nodes:
        if node.operator is not None:
            sources = {port.node for port in node.inputs}
            follows = sources and sources <= found and "shape" not in node.arguments
            if follows or is_shapeless_draw(node.operator, node.arguments):
                found.add(node)
    return found


def shaping(
    operator: Operator, compute: Compute, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """`compute(args, kwargs)` for a symbol, with the open shapes that `operator` can settle."""
    is_draw = _is_draw(operator)
    if scopes.evaluating or not (is_draw or _recipes):
        return compute(args, kwargs)
    arguments = named_arguments(operator, args, kwargs)
    arrays = [leaf for leaf in leaves(arguments) if type(leaf) is Array]
    settled = [x for x in arrays if x not in _recipes]

    @once_for_each_size
    def made(shape: Shape) -> Any:
        filled = map_leaves(
            lambda x: _recipes[x](shape) if type(x) is Array and x in _recipes else x, arguments
        )
        return compute(*positional(operator, filled | {"shape": shape} if is_draw else filled))

    if len(arrays) > len(settled) > 0 and operator.name in FOR_EQUAL_SHAPES:
        return made(settled[0].shape)
    result = compute(args, kwargs)
    is_open = is_shapeless_draw(operator, arguments) or (arrays and "shape" not in arguments)
    if is_open and not settled and type(result) is Array and result.actual_shape in ((), (1,)):
        _recipes[result] = made
    return result
