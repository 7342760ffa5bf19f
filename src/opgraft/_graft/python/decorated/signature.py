"""Reading a user's function: its inputs, its options and how many outputs it has."""

from __future__ import annotations

import dis
import inspect
import itertools
import sys
import typing
from collections.abc import Callable, Sequence
from inspect import BoundArguments, Parameter, Signature
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.promotion import as_array, is_scipy_sparse
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import SCALARS, leaves, map_leaves
from opgraft._graft.python.decorated.arguments import Arguments
from opgraft._graft.python.decorated.options import option_converter
from opgraft._operators.table import Nested

_RESERVED = ("name", "attr", "out")  # Every operator takes these keywords.
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Parameters:
    """A function's parameters. Each is an option of some type, or else may be given arrays."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.signature = _without_out(signature_of(function))
        parameters = self.signature.parameters
        if reserved := [name for name in _RESERVED if name in parameters]:
            raise ArgumentError(
                f"every operator takes the keyword {reserved[0]!r}, so rename that parameter"
            )
        converters = {
            n: option_converter(p) for n, p in parameters.items() if p.kind not in _VARIADIC
        }
        self.options = {name: convert for name, convert in converters.items() if convert}
        self._function, self._is_plain = function, _is_plain(self.signature)
        self.inputs = [name for name in parameters if name not in self.options]

    def for_table(self) -> Signature:
        """The signature, annotated as the table of operators reads it."""

        def annotated(parameter: Parameter) -> Parameter:
            kind = str if parameter.annotation is str else object
            return parameter.replace(annotation=Nested if parameter.name in self.inputs else kind)

        return Signature([annotated(each) for each in self.signature.parameters.values()])

    def bind(self, args: Sequence[object], kwargs: Arguments) -> Arguments:
        """All the arguments by name, options in their types and arrays as core arrays."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise KindError(f"{error}; it takes {', '.join(self.signature.parameters)}") from None
        given = self.converted(bound.arguments)
        bound.apply_defaults()
        arguments = bound.arguments | given
        return arguments | {name: self._input(name, arguments[name]) for name in self.inputs}

    def converted(self, arguments: Arguments) -> Arguments:
        """The options among `arguments`, in their types."""
        return {n: self.options[n](value) for n, value in arguments.items() if n in self.options}

    def call(self, function: Callable[..., object], arguments: Arguments) -> object:
        # A kernel for a device may have names of its own for the parameters.
        return _call(
            function, self.signature, self._is_plain and function is self._function, arguments
        )

    def _input(self, name: str, value: object) -> object:
        if type(value) is Array:
            return value
        is_required = self.signature.parameters[name].default is Parameter.empty
        if is_required and type(value) is list and all(type(x) in SCALARS for x in leaves(value)):
            return as_array(value)
        return map_leaves(lambda leaf: as_array(leaf) if _is_array(leaf) else leaf, value)


def _is_plain(signature: Signature) -> bool:
    """Whether every argument can be passed by its name."""
    kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return all(parameter.kind in kinds for parameter in signature.parameters.values())


def _call(
    function: Callable[..., object], signature: Signature, is_plain: bool, arguments: Arguments
) -> object:
    # A compiled function or a wrapper may take no keywords, whatever its signature says.
    if is_plain and type(function) is FunctionType and not hasattr(function, "__wrapped__"):
        return function(**arguments)
    bound = BoundArguments(signature, arguments)
    bound.apply_defaults()
    return function(*bound.args, **bound.kwargs)


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, Handle | numpy.ndarray) or is_scipy_sparse(leaf)


def tolerant_signature(function: Callable[..., object]) -> Signature:
    """From Python 3.14 this evaluates annotations, which may name what only type checkers see."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


def signature_of(function: Callable[..., object]) -> Signature:
    """The signature with its annotations evaluated, or what can be told of a compiled function."""
    if isinstance(function, numpy.ufunc):
        names = ["x"] if function.nin == 1 else [f"x{i + 1}" for i in range(function.nin)]
        return Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names])
    try:
        signature = tolerant_signature(function)
    except ValueError:
        return inspect.signature(lambda *inputs, **options: None)
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    return Signature(
        [
            p.replace(annotation=_evaluated(p.annotation, scope))
            for p in signature.parameters.values()
        ],
        return_annotation=_evaluated(signature.return_annotation, scope),
    )


def _evaluated(annotation: object, scope: dict[str, object]) -> object:
    if annotation is Parameter.empty:
        return annotation
    try:
        return typing.get_type_hints(SimpleNamespace(__annotations__={"": annotation}), scope)[""]
    except (NameError, AttributeError, TypeError, SyntaxError):  # It is meant for type checkers.
        return Any


def _without_out(signature: Signature) -> Signature:
    """NumPy's and SciPy's optional `out` is left to the operator, which takes it like any other."""
    parameters = list(signature.parameters.values())
    out = signature.parameters.get("out")
    if out is None or out.default is not None:
        return signature
    place = parameters.index(out)
    later = [p.replace(kind=max(p.kind, p.KEYWORD_ONLY)) for p in parameters[place + 1 :]]
    return signature.replace(parameters=[*parameters[:place], *later])


def evident_outputs(function: Callable[..., object], signature: Signature) -> int | None:
    """How many outputs the function has, if its annotation or its `return a, b` shows that."""
    parts = typing.get_args(signature.return_annotation)
    if typing.get_origin(signature.return_annotation) is tuple and Ellipsis not in parts:
        return len(parts)
    if not inspect.isfunction(function := inspect.unwrap(function)):
        return getattr(function, "nout", None)
    counts = {
        last.arg if last.opname in ("BUILD_TUPLE", "BUILD_LIST") else None
        for last, step in itertools.pairwise(dis.get_instructions(function))
        if step.opname == "RETURN_VALUE"
    }
    return counts.pop() if len(counts) == 1 else None


class Companion:
    """A function that takes, by name, whichever of an operator's parameters it wants.

    Its parameters that have other names and no default are `others`.
    """

    def __init__(self, function: Callable[..., object], known: Sequence[str]) -> None:
        self.function, self.signature = function, signature_of(function)
        parameters = self.signature.parameters.values()
        self.others = [
            p
            for p in parameters
            if p.name not in known and p.default is p.empty and p.kind != p.VAR_KEYWORD
        ]
        self._is_plain = _is_plain(self.signature)
        self.rest = next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), None)

    def __call__(self, arguments: Arguments, others: Sequence[object]) -> Any:
        """Call it with `others` in order, the last of them together if it has `*others`."""
        parameters = self.signature.parameters
        given = {name: value for name, value in arguments.items() if name in parameters}
        for position, parameter in enumerate(self.others):
            is_variadic = parameter.kind is Parameter.VAR_POSITIONAL
            given[parameter.name] = tuple(others[position:]) if is_variadic else others[position]
        if self.rest is not None and self.rest not in arguments:
            given[self.rest] = {n: x for n, x in arguments.items() if n not in parameters}
        return _call(self.function, self.signature, self._is_plain, given)
