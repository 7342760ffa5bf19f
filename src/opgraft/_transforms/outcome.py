"""What a traced call returned and stored, and doing the same with another call's values."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, cast

from opgraft._arrays.handle import Handle
from opgraft._core.array import Array
from opgraft._core.state import state
from opgraft._graph.script import TracedNumber, is_same, plain
from opgraft._interface.arrays import ndarray
from opgraft._python.lifted import Lifted, LiftedNumber, is_known
from opgraft._python.memory import is_lendable
from opgraft._python.places import Attribute, Place
from opgraft._python.session import IMMUTABLE, Session, Watched
from opgraft._python.source import tree_of
from opgraft._python.tagged import Either, Tagged, tagged, untagged
from opgraft._python.trees import Branch, Structure, flatten, holds, refill, snapshot, unflatten
from opgraft._transforms.arguments import Arguments


@dataclass(frozen=True, slots=True)
class Slot:
    """One of the results of a run: an array of some public class, or a number."""

    position: int
    cls: type[Handle] | None


class Outcome:
    def __init__(
        self, session: Session, result: object, containers: Sequence[Any], before: Sequence[Any]
    ) -> None:
        """`containers` stood in for those among the arguments, and had the contents `before`."""
        assert session.capture is not None
        self.is_reversible, self.unstaged = session.is_reversible, session.unstaged
        self.call: Any = None  # What the arguments were like.
        self.watched = Watched({}, {}, {})
        self._arrays: list[Array] = []
        self._session, self._script = session, session.capture.script
        self.unrepeatable: object = None  # Something new that it gave, which no run can make again.
        self._lists = [pair[0] for pair in session.appends if not _only_reports(session, *pair)]
        appended = [list.pop(container) for container in reversed(self._lists)][::-1]
        self._stores = [place for place in session.writes if _must_store(session, place)]
        changed = [
            (number, *snapshot(container))
            for number, container in enumerate(containers)
            if not holds(container, *before[number])
        ]
        self._refills = [(number, keys) for number, keys, _ in changed]
        everything = (
            result,
            [place.get() for place in self._stores],
            appended,
            [children for *_, children in changed],
        )
        self._known = len(containers)
        self._structure, leaves, _ = flatten(everything, containers, session.is_outside)
        self._leaves = list(map(self._recipe, leaves))
        del self._session, self._script
        self.only_returns = not (self._stores or self._lists or self._refills)
        first = self._leaves[0] if self.only_returns and self.result_tree()[0] is None else None
        cls = first.cls if type(first) is Slot else None
        # The class of its result, if that is one of our arrays and all that the call leaves.
        self.only_class = cls if cls and not issubclass(cls, Lifted) else None

    def _recipe(self, leaf: Any) -> Any:
        session = self._session
        if is_lendable(leaf) and session.lifts and not session.is_outside(leaf):
            leaf = session.array(leaf)
        if type(leaf) is Either:
            leaf = tagged(leaf)
        if isinstance(leaf, Handle) and not session.is_outside(leaf):
            self._arrays.append(leaf._array)
            is_constant = isinstance(leaf, Lifted) and is_known(leaf._array)
            return Slot(
                len(self._arrays) - 1,
                _Constant if is_constant and type(leaf) is Lifted else type(leaf),
            )
        if type(leaf := session.number(leaf)) is TracedNumber and leaf.script is self._script:
            self._script.given.insert(0, leaf)
            return Slot(-len(self._script.given), None)
        if not (isinstance(leaf := plain(leaf), IMMUTABLE) or session.is_outside(leaf)):
            self.unrepeatable = leaf
        return leaf

    def take_arrays(self) -> list[Array]:
        """Those of the traced call, which must not be kept alive."""
        arrays, self._arrays = self._arrays, []
        return arrays

    def result_tree(self) -> tuple[Structure, list[Any]]:
        """The result's structure, and leaves that begin with its own: a `Slot` for each array."""
        return cast(Branch, self._structure).children[0], self._leaves

    def shape_of_result(self) -> Any:
        """The result, with something in the place of each array."""
        return unflatten(*self.result_tree(), [None] * self._known)

    def apply(self, results: Sequence[Any], call: Arguments) -> Any:
        """Store what the call stored, and give its result. `results` has the numbers last."""
        given = {x._array: x for x in call.leaves if isinstance(x, Handle)}
        leaves = [_value(x, results, call, given) if type(x) is Slot else x for x in self._leaves]
        result, stored, appended, refilled = unflatten(self._structure, leaves, [*call.containers])
        outer = state.session  # One that differentiates must know what is left in Python's state.
        for place, value in zip(self._stores, stored, strict=True):
            place.set(value) if outer is None else outer.write(place, value)
        for container, value in zip(self._lists, appended, strict=True):
            container.append(value) if outer is None else outer.append(container, value)
        for (number, keys), children in zip(self._refills, refilled, strict=True):
            refill(call.containers[number], keys, children)
            if outer is not None:
                outer.refilled.append(call.containers[number])
        return result


class _Constant(Lifted):
    """Marks one of NumPy's arrays that none of ours went into."""


def _value(slot: Slot, results: Sequence[Any], call: Arguments, given: dict[Array, Any]) -> Any:
    position, cls = slot.position, slot.cls
    if cls is None:
        return results[position]
    array = results[position]
    if cls is Tagged:
        number = untagged(array)
        array, cls = number._array, type(number)
    if type(given.get(array)) is cls:
        return given[array]
    if not issubclass(cls, Lifted):
        given[array] = cls._of(array)
        return given[array]
    if state.session is not None and state.session.lifts:
        return (Lifted if cls is _Constant else cls)._of(array)
    is_recorded = state.recording and array.origin() is not None
    if is_recorded or (cls is Lifted and call.has_own_arrays):
        return ndarray._of(array)
    value = call.memory.lowered(array)  # type: ignore[union-attr]
    return value.item() if cls is LiftedNumber else value


def _only_reports(session: Session, container: list[Any], value: object) -> bool:
    """In a block, a list that only gets plain values counts traces."""
    is_plain = all(isinstance(x, IMMUTABLE) for x in flatten(value).leaves)
    return session.is_forgetful and is_plain and id(container) not in session.contents


def _must_store(session: Session, place: Place) -> bool:
    read = session.reads.get(place)
    if read is not None and is_same(read.value, place.get()):
        return False
    if session.is_forgetful and session.only_counts(place) and not _is_read_by_a_method(place):
        session.reads.pop(place, None)
        return False
    return True


def _is_read_by_a_method(place: Place) -> bool:
    """Whether another call may need a count that this one only added to."""
    if not isinstance(place, Attribute):
        return False
    nodes = (node for body in _bodies(type(place.owner)) for node in ast.walk(body))
    loads = (x for x in nodes if isinstance(x, ast.Attribute) and isinstance(x.ctx, ast.Load))
    return any(node.attr == place.key for node in loads)


def _bodies(cls: type) -> Iterator[ast.AST]:
    for base in cls.__mro__:
        members = (getattr(x, "fget", x) for x in vars(base).values())
        function = next((x for x in members if type(x) is FunctionType), None)
        if function and not base.__module__.startswith("opgraft.") and (tree := tree_of(function)):
            classes = (x for x in ast.walk(tree) if isinstance(x, ast.ClassDef))
            yield from (node for node in classes if node.name == base.__name__)
