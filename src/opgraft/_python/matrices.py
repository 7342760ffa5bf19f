"""SciPy's sparse matrices in rewritten code.

A matrix keeps its class, and its parts are read as any object's attributes are. So they are guarded
and are inputs of the graph, and a matrix that is made from followed values has `Lifted` parts.
"""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy

from opgraft._arrays.mode import numpys_rules
from opgraft._arrays.promotion import is_scipy_sparse
from opgraft._core.array import Array, quietly
from opgraft._core.size import TracedSize
from opgraft._core.types import leaves, map_leaves
from opgraft._graph.script import TracedNumber, plain
from opgraft._python import attributes
from opgraft._python.lifted import Lifted, is_known, present, scalar
from opgraft._python.operands import mapped, with_twins
from opgraft._python.session import IMMUTABLE, Session
from opgraft._python.trees import is_matrix

_WITH_EFFECTS = ("load_npz", "rand", "random", "random_array", "save_npz")
# These look at no values. The last two only ever answer that there is no such way.
_ASKING = ("get_shape", "getformat", "issparse", "isspmatrix", "__iadd__", "__isub__")


def is_about_matrices(function: object) -> bool:
    """Whether it is a function, a method or a class of `scipy.sparse` that has no outer effects."""
    module, name = str(getattr(function, "__module__", "")), getattr(function, "__name__", "")
    if module.startswith(("scipy.sparse.linalg", "scipy.sparse.csgraph")):
        return name == "spsolve"
    if name == "issparse":  # It is defined outside the package.
        return module.startswith("scipy.")
    return module.startswith("scipy.sparse.") and name not in _WITH_EFFECTS


def is_question(function: Callable[..., Any]) -> bool:
    return function.__name__.startswith(_ASKING)


def _clone(matrix: Any, parts: dict[str, Any]) -> Any:
    clone = object.__new__(type(matrix))
    vars(clone).update(parts)
    return clone


def _changed(matrix: Any, change: Callable[[Any], Any]) -> Any:
    return _clone(matrix, map_leaves(change, vars(matrix)))


class Operands:
    """The arguments of one call, of which any may be a matrix."""

    def __init__(self, session: Session, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self._session, self._given = session, with_twins(session, (args, kwargs))
        self._leaves = leaves(self._given)
        self._matrices = {id(x): x for x in self._leaves if is_matrix(x) and session.lifts}
        # By the same keys: each matrix with twins for its arrays, and then as SciPy got it.
        self._twinned = {key: self._with_twins(x) for key, x in self._matrices.items()}
        self._lowered: dict[int, tuple[Any, dict[str, Any]]] = {}

    def _with_twins(self, matrix: Any) -> Any:
        parts = {name: attributes.read(self._session, matrix, name) for name in list(vars(matrix))}
        return _clone(matrix, map_leaves(plain, with_twins(self._session, parts)))

    def _each(self, change: Callable[[Any], Any]) -> dict[int, Any]:
        return {key: _changed(matrix, change) for key, matrix in self._twinned.items()}

    def _replaced(self, matrices: dict[int, Any], change: Callable[[Any], Any]) -> Any:
        return mapped(
            self._session,
            self._given,
            lambda x: matrices[id(x)] if id(x) in matrices else change(x),
        )

    def are_constant(self) -> bool:
        """Whether SciPy can have the values once and for all, with no loss to a gradient."""
        parts = leaves(
            [vars(self._twinned[id(x)]) if id(x) in self._twinned else x for x in self._leaves]
        )
        return all(map(self._is_constant, parts))

    def _is_constant(self, x: Any) -> bool:
        if is_scipy_sparse(x):
            return not self._session.is_outside(x)
        return is_known(x._array) if isinstance(x, Lifted) else isinstance(x, (*IMMUTABLE, type))

    def has_changing_numbers(self) -> bool:
        return TracedNumber in map(type, self._leaves)

    # Calling SciPy itself.

    def lowered(self, lower: Callable[[Any], Any]) -> Any:
        """The arguments and the keywords, with `lower` of each leaf and each part of a matrix."""
        matrices = self._each(lower)
        self._lowered = {key: (matrix, dict(vars(matrix))) for key, matrix in matrices.items()}
        return self._replaced(matrices, lower)

    def restored(self, result: Any, copies: Sequence[tuple[Lifted, Any]]) -> Any:
        """Do to the matrices what the call did to the lowered ones. Its result may share parts."""

        def source(part: Any) -> Any:
            is_array = type(part) is numpy.ndarray
            return next((x for x, copy in copies if is_array and _is_all_of(part, copy)), part)

        for key, (own, before) in self._lowered.items():
            for name, value in vars(own).items():
                if value is not before.get(name):
                    attributes.write(
                        self._session, self._matrices[key], name, map_leaves(source, value)
                    )
        same = [self._matrices[key] for key, (own, _) in self._lowered.items() if own is result]
        if not same and is_matrix(result) and not self._session.is_outside(result):
            vars(result).update(map_leaves(source, vars(result)))
        return same[0] if same else result

    # Computing with ops.

    def by_rule(self, function: Callable[..., Any]) -> Any:
        """The result of the call, or NotImplemented."""
        rules = importlib.import_module("opgraft._operators.scipy.sparse")
        rule = rules.RULES.get(function.__name__)
        if rule in rules.OF_ANY_FORMAT and any(map(_is_of_objects, self._leaves)):
            return Operands(self._session, *map_leaves(self._of_arrays, self._given)).by_rule(
                function
            )
        if rule is None or not all(map(_suits_a_rule, self._leaves)):
            return NotImplemented
        for x in self._leaves:  # A rule takes shapes and positions from SciPy's result for these.
            if type(x) is TracedSize or (type(x) is TracedNumber and isinstance(x, Integral)):
                plain(x)
        matrices = {key: rules.Matrix(matrix) for key, matrix in self._each(_as_core).items()}
        args, kwargs = self._replaced(matrices, _as_core)
        call = rules.Call(function, lambda: self._example(function))
        if not _takes(rule, (call, *args), kwargs):
            return NotImplemented
        with numpys_rules():
            result = rule(call, *args, **kwargs)
        if type(result) is rules.Matrix:
            same = [self._matrices[key] for key, own in matrices.items() if own is result]
            return same[0] if same else _changed(result.parts, _as_lifted)
        return scalar(result) if type(result) is Array and not result.ndim else _as_lifted(result)

    def _of_arrays(self, x: Any) -> Any:
        return self._session.call(x.tocsr) if _is_of_objects(x) else x

    def _example(self, function: Callable[..., Any]) -> Any:
        args, kwargs = self._replaced(self._each(present), present)
        return quietly(function, *args, **kwargs)


def _is_of_objects(x: object) -> bool:
    """Whether it is a sparse matrix that keeps its values in lists, a dict or the like."""
    return is_scipy_sparse(x) and not is_matrix(x)


def _suits_a_rule(x: Any) -> bool:
    return len(x.shape) == 2 if is_matrix(x) else isinstance(x, (*IMMUTABLE, type, Lifted))


def _takes(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _is_all_of(part: numpy.ndarray, whole: object) -> bool:
    return type(whole) is numpy.ndarray and part.__array_interface__ == whole.__array_interface__


def _as_core(x: Any) -> Any:
    return x._array if isinstance(x, Lifted) else x


def _as_lifted(x: Any) -> Any:
    return Lifted._of(x) if type(x) is Array else x
