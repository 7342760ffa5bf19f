"""Taking apart nested lists, tuples, dicts and dataclasses, and putting them together again."""

from __future__ import annotations

import dataclasses
import operator
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from opgraft._core.errors import ArgumentError

_DEEPEST = 200
_FORMATS = ("bsr_", "coo_", "csc_", "csr_", "dia_")


class Branch(NamedTuple):
    kind: type
    keys: tuple[Any, ...] | None  # None for a sequence.
    children: tuple[Structure, ...]


# None is a leaf. A number is a container that was met before, counted among those that can change.
Structure = Branch | int | None
IsLeaf = Callable[[Any], bool] | None


class Flat(NamedTuple):
    structure: Structure
    leaves: list[Any]
    containers: list[Any]


def is_matrix(node: object) -> bool:
    """Whether it is one of SciPy's sparse matrices, in a format that is made of arrays."""
    kind = type(node)
    return kind.__name__.startswith(_FORMATS) and kind.__module__.startswith("scipy.sparse.")


def contents_of(node: Any) -> tuple[tuple[Any, ...] | None, Sequence[Any]] | None:
    """The keys and the children of a branch, or None for a leaf."""
    kind = type(node)
    if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return None, node
    if kind is dict or kind is OrderedDict or _is_result_of_scipy(kind):
        return tuple(node), list(node.values())
    if is_matrix(node):
        return tuple(vars(node)), list(vars(node).values())
    if kind is SimpleNamespace or (dataclasses.is_dataclass(kind) and not hasattr(kind, "_guard")):
        names = getattr(node, "__dict__", None) or [
            field.name for field in dataclasses.fields(node) if kind is not SimpleNamespace
        ]
        return tuple(names), [getattr(node, name) for name in names]
    return None


def snapshot(container: Any) -> tuple[tuple[Any, ...] | None, list[Any]]:
    """Its keys and children as they are now."""
    keys, children = contents_of(container) or (None, ())
    return keys, list(children)


def holds(container: Any, keys: tuple[Any, ...] | None, children: Sequence[Any]) -> bool:
    """Whether it is still as in a `snapshot`."""
    own_keys, own = snapshot(container)
    return own_keys == keys and len(own) == len(children) and all(map(operator.is_, own, children))


def _is_result_of_scipy(kind: type) -> bool:
    return issubclass(kind, dict) and kind.__module__.startswith("scipy.")


def flatten(tree: object, known: Sequence[Any] = (), is_leaf: IsLeaf = None) -> Flat:
    """The `known` containers count as met."""
    flat = Flat(None, [], list(known))
    numbers = {id(each): number for number, each in enumerate(known)}
    return Flat(_taken_apart(tree, flat, numbers, is_leaf, 0), *flat[1:])


def _taken_apart(
    node: Any, flat: Flat, numbers: dict[int, int], is_leaf: IsLeaf, depth: int
) -> Structure:
    if id(node) in numbers:
        return numbers[id(node)]
    if (contents := contents_of(node)) is None or (is_leaf is not None and is_leaf(node)):
        flat.leaves.append(node)
        return None
    if depth > _DEEPEST:
        raise ArgumentError(f"arguments and results may be nested only {_DEEPEST} deep")
    if not isinstance(node, tuple):
        numbers[id(node)] = len(flat.containers)
        flat.containers.append(node)
    children = [_taken_apart(child, flat, numbers, is_leaf, depth + 1) for child in contents[1]]
    return tuple.__new__(Branch, (type(node), contents[0], tuple(children)))


def unflatten(
    structure: Structure, leaves: Iterable[Any], containers: list[Any] | None = None
) -> Any:
    """`containers` has the known ones, and gets those that are made."""
    return _built(structure, iter(leaves), [] if containers is None else containers)


def _built(structure: Structure, leaves: Iterator[Any], containers: list[Any]) -> Any:
    if structure is None:
        return next(leaves)
    if isinstance(structure, int):
        return containers[structure]
    kind, keys, children = structure
    if issubclass(kind, tuple):
        return tuple.__new__(kind, [_built(child, leaves, containers) for child in children])
    containers.append(node := kind.__new__(kind))
    refill(node, keys, [_built(child, leaves, containers) for child in children])
    return node


def refill(node: Any, keys: Sequence[Any] | None, children: Sequence[Any]) -> None:
    """Give a container other contents."""
    if keys is None:
        node[:] = children
    elif isinstance(node, dict) or hasattr(node, "__dict__"):
        table = node if isinstance(node, dict) else vars(node)
        table.clear()
        table.update(zip(keys, children, strict=True))
    else:
        for name, child in zip(keys, children, strict=True):
            object.__setattr__(node, name, child)


def map_tree(function: Callable[..., Any], tree: object, *others: object) -> Any:
    """A tree of `function` of the corresponding leaves."""
    flat = flatten(tree)
    rest = [leaves_like(flat.structure, other) for other in others]
    return unflatten(flat.structure, map(function, flat.leaves, *rest))


def leaves_like(structure: Structure, tree: Any, spreads: bool = False) -> list[Any]:
    """The leaves of `tree` in the order of `structure`'s.

    If it `spreads`, a leaf may stand for a whole branch, as one axis does for all its arrays.
    """
    if structure is None or isinstance(structure, int):
        return [tree] * (structure is None)
    _, keys, children = structure
    if (contents := contents_of(tree)) is None and spreads:
        return [x for child in children for x in leaves_like(child, tree, True)]
    if (
        contents is None
        or len(contents[1]) != len(children)
        or set(contents[0] or ()) != set(keys or ())
    ):
        raise ArgumentError(
            f"expected a {structure.kind.__name__} of {keys or len(children)}, not {tree!r:.60}"
        )
    given = (
        contents[1]
        if keys is None
        else map(dict(zip(contents[0] or (), contents[1], strict=True)).get, keys)
    )
    return [
        x
        for child, part in zip(children, given, strict=True)
        for x in leaves_like(child, part, spreads)
    ]
