"""One call of a function on the tape, and its derivative there in either direction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._arrays.handle import Handle
from opgraft._core.array import Array
from opgraft._core.backward import entry_of, gradients
from opgraft._core.errors import ArgumentError, KindError, describe
from opgraft._core.state import followed, recording, state
from opgraft._core.tape import Variable
from opgraft._core.write import write
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import astype, identity
from opgraft._python.session import Session
from opgraft._python.trees import flatten, unflatten
from opgraft._transforms.boundary import as_ours


def _tracked(array: Array) -> Array:
    """A copy that has a place of its own on the tape, so that no other use of `array` counts."""
    own = identity(array)
    if own.origin() is None:
        own.entry = own.variable = Variable()
    return identity(own)


class Linearized:
    """`inputs` and `outputs` are the leaves of the chosen arguments and of the result."""

    def __init__(
        self,
        session: Session,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Sequence[int],
        has_aux: bool = False,
    ) -> None:
        chosen = [session.watched_tree(args[position]) for position in positions]
        self.in_structure, leaves, _ = flatten(chosen)
        self.inputs = [
            None if x is None else _inexact(as_ours(session, x, "arguments to differentiate in"))
            for x in leaves
        ]
        is_nested = state.recording
        with recording():
            self._points = [_tracked(x._array) for x in self._present()]
            given = [
                self._given(x, identity(point))
                for x, point in zip(self._present(), self._points, strict=True)
            ]
            supply, args = iter(given), list(args)
            stand_ins = unflatten(
                self.in_structure, (None if x is None else next(supply) for x in self.inputs)
            )
            for position, stand_in in zip(positions, stand_ins, strict=True):
                args[position] = stand_in
            result = followed(function)(*args, **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise KindError(
                    "with has_aux=True the function must return a pair, of its result and the rest"
                )
            self.aux: Any = result[1] if has_aux else None
            result = result[0] if has_aux else result
            self.out_structure, leaves, _ = flatten(result)
            outputs = [None if x is None else as_ours(session, x, "its results") for x in leaves]
            self._ends = [identity(x._array) for x in outputs if x is not None]
            self._tape = state.tape
        self.outputs = outputs
        for x, own in zip(self._present(), given, strict=True):
            if own._array.buffer.version:
                write(x._array, own._array)
        self._is_nested = is_nested
        self._transposed: tuple[list[Array], list[Array]] | None = None

    def _present(self) -> list[Any]:
        return [x for x in self.inputs if x is not None]

    @staticmethod
    def _given(like: Any, array: Array) -> Any:
        array.buffer.is_scalar = like._array.buffer.is_scalar
        return like._of(array)

    @property
    def sizes(self) -> tuple[list[Array], list[Array]]:
        """The arrays among the inputs, and among the outputs."""
        return self._points, self._ends

    def released(self, tree: Any) -> Any:
        """Results that are on the tape only if the caller was recording."""
        structure, leaves, _ = flatten(tree)
        if self._is_nested or not any(isinstance(x, Handle) for x in leaves):
            return tree
        return unflatten(
            structure,
            (
                x._of(x._array.detached()) if isinstance(x, Handle) and entry_of(x._array) else x
                for x in leaves
            ),
        )

    def pull(self, cotangents: Sequence[Array | None]) -> list[Array]:
        """The gradient of each input, given that of each output."""
        if self._tape.escapes is not None:  # A result that only they went into is off the tape.
            self._tape.escapes.refuse(list(filter(None, map(entry_of, self._points))))
        return _pulled(self._ends, cotangents, self._points)

    def push(self, tangents: Sequence[Array | None]) -> list[Array]:
        """How each output moves as the inputs do. `pull` is linear, and this is its transpose."""
        if self._transposed is None:
            with recording():
                blanks = [_tracked(full_like(end, 0)) for end in self._ends]
                self._transposed = self.pull(blanks), blanks
        return _pulled(self._transposed[0], tangents, self._transposed[1])


def _pulled(
    ends: Sequence[Array], heads: Sequence[Array | None], points: Sequence[Array]
) -> list[Array]:
    pairs = zip(ends, heads, strict=True)
    live = [
        (end, head)
        for end, head in pairs
        if head is not None and end.dtype.kind in "fc" and entry_of(end)
    ]
    found = gradients(
        [end for end, _ in live],
        [head for _, head in live],
        points,
        retain_graph=True,
        create_graph=state.recording,
        train_mode=state.training,
    )
    return [
        full_like(point, 0) if grad is None else grad
        for point, grad in zip(points, found, strict=True)
    ]


def _inexact(x: Any) -> Any:
    if x._array.dtype.kind not in "fc":
        raise KindError(
            f"only floats can be differentiated in, not {describe(x._array)}; write 1.0 for 1, or "
            "choose other arguments with argnums"
        )
    return x


def fitted(session: Session, leaf: Any, like: Array, what: str) -> Array:
    """A tangent or a cotangent for `like`."""
    array = as_ours(session, leaf, what)._array
    if array.actual_shape != like.actual_shape:
        raise ArgumentError(f"{what} must be like {describe(like)}, not {describe(array)}")
    return astype(array, like.dtype)
