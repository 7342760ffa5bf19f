"""The operators that users call, by the names that MXNet gives them.

An operator is a plain function of core arrays, composed from neutral ops. `mx.nd`, `mx.sym`,
`mx.np`, `mx.npx` and model files all find it here, so it is written once. The types of its
parameters say which are inputs, and how to convert them:

    Array, Array | None   any array, scalar or nested list, as an array
    Numeric               likewise, but a scalar stays a scalar
    Sequence[Array]       a list of arrays
    Nested                anything, with the public arrays inside it unwrapped

Every other parameter is an attribute.
"""

from __future__ import annotations

import inspect
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import numpy

from opgraft._arrays.handle import unwrap_all
from opgraft._arrays.promotion import Numeric, as_array, as_numeric
from opgraft._core.array import Array
from opgraft._core.op import Function, Op
from opgraft._core.process.locks import cached_property
from opgraft._core.types import DType, Shape

Nested = Annotated[Any, "anything, perhaps with arrays inside"]
Arguments = Mapping[str, Any]
Converter = Callable[[Any, DType], Any]  # From an argument and the dtype for Python's floats.
NO_VALUE = vars(numpy)["_NoValue"]  # NumPy's default for an argument that it may pass on.
_BUILT_IN = "opgraft._operators.classic", "opgraft._operators.numpy"


def _array(value: Any, floats: DType) -> Any:
    return as_array(value, floats=floats)


def _optional(convert: Converter) -> Converter:
    return lambda value, floats: None if value is None else convert(value, floats)


_CONVERTERS: dict[object, Converter] = {
    Array: _array,
    Array | None: _optional(_array),
    Numeric: as_numeric,
    Numeric | None: _optional(as_numeric),
    Sequence[Array]: lambda values, floats: [_array(value, floats) for value in values],
    Nested: lambda value, _floats: unwrap_all(value),
}


@dataclass(eq=False)
class Operator:
    """A function, and what a symbol must know about it before it can run.

    The callbacks get the call's arguments by name, defaults included.
    """

    name: str  # In a model file.
    function: Callable[..., Any]
    # How many results it has, or their names, where it is not just one.
    outputs: Callable[[Arguments], int | Sequence[str]] | None = None
    # The names of the inputs that this call needs, in order; a symbol makes variables for those
    # left out. By default they are the input parameters that have no default. Where names are
    # not parameters, a mapping says what was given for each.
    inputs: Callable[[Arguments], Sequence[str] | Arguments] | None = None
    # The inputs that it writes to, which a symbol lists as auxiliary states.
    mutates: Callable[[Arguments], Sequence[str]] | None = None
    # The shapes of inputs such as weights, from the attributes and the inputs that are known.
    # An unknown input has no `shape`.
    refine: Callable[[Arguments], Mapping[str, Shape]] | None = None
    # Likewise their dtypes, where those are not simply the known inputs'.
    refine_dtypes: Callable[[Arguments], Mapping[str, DType]] | None = None
    # Whether its backward makes no use of its results' gradients, as that of a loss does not.
    ignores_gradient: Callable[[Arguments], bool] | None = None
    # The initializers, as JSON, of the variables that a symbol makes for inputs left out.
    initial: Mapping[str, str] = field(default_factory=dict)
    # Its further keywords reach it as strings, so that a model file needs only their `str`.
    has_text_options: bool = False
    # As in MXNet, an attribute may be given as its text, such as "(3, 3)" or "False".
    reads_text: bool = False
    # Takes over the calls that `function` has no parameter for or answers with NotImplemented.
    otherwise: Callable[[], Operator] | None = None
    # The op that a call on so many dense arrays of one float dtype, and nothing else, comes to.
    shortcut: Op | None = None
    shortcut_operands: int = 1
    # The codes of the dtypes beside which a list of Python's floats is read as float64.
    doubles_beside: str = "dD"
    # What a call with two numbers and no array gives, where that is a number.
    of_numbers: Callable[[Any, Any], Any] | None = None
    # It calls a function of the user's, so an export holds the calls inside it and not its own.
    calls_back: bool = False
    gives_views: bool = False  # Its results may be on the memory of its arguments.
    gives_arrays: bool = False  # A 0-d result of `mx.np` is an array, and not a scalar.
    # The signature that users know, if `function` just takes `*args, **kwargs`.
    documented: inspect.Signature | None = None
    # Puts a public call in the form that `function` and the handling of `out` expect.
    restate: Callable[[Sequence[Any], dict[str, Any]], Any] | None = None

    @property
    def is_built_in(self) -> bool:
        """Whether it is all our own code, unlike a user's operator or a loop around one."""
        return self.function.__module__.startswith(_BUILT_IN)

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    @cached_property
    def converters(self) -> dict[str, Converter]:
        """For each parameter that is an input, how to convert what is passed for it."""
        parameters = self.signature.parameters.values()
        return {
            p.name: _CONVERTERS[p.annotation] for p in parameters if p.annotation in _CONVERTERS
        }

    @cached_property
    def takes_numbers(self) -> set[str]:
        """The parameters for which a 0-d array of floats is as good as a number."""
        numeric = Numeric, Numeric | None
        return {p.name for p in self.signature.parameters.values() if p.annotation in numeric}

    def types_of(self, name: str) -> set[object]:
        """The types that an argument may have. A further keyword's are those of `**kwargs`."""
        parameters = self.signature.parameters
        if name not in parameters and self.has_text_options:
            return {str}
        found = parameters.get(name) or parameters.get(self.parameter(Parameter.VAR_KEYWORD) or "")
        kind = object if found is None else found.annotation
        return set(get_args(kind)) if get_origin(kind) in (Union, UnionType) else {kind}

    def parameter(self, kind: object) -> str | None:
        """The name of the `*args` or the `**kwargs` parameter."""
        return next((p.name for p in self.signature.parameters.values() if p.kind is kind), None)


def by_keyword(
    signature: inspect.Signature, args: Sequence[Any], kwargs: Arguments, keep: int
) -> tuple[Sequence[Any], dict[str, Any]]:
    """The same call with names for all but `keep` arguments, and no keyword at its default."""
    parameters = signature.parameters
    surplus = list(parameters.values())[keep : len(args)]
    if all(p.kind is p.POSITIONAL_OR_KEYWORD for p in surplus):
        named = {p.name: value for p, value in zip(surplus, args[keep:], strict=False)}
        if keep + len(named) == len(args) and not named.keys() & kwargs.keys():
            args, kwargs = args[:keep], {**named, **kwargs}
    return args, {
        name: value
        for name, value in kwargs.items()
        if value is not NO_VALUE
        and (name not in parameters or value is not parameters[name].default)
    }


class Source(NamedTuple):
    """Makes operators when they are asked for, being too many to enter one by one."""

    at: Callable[[str, str], Operator | None]  # By namespace and name.
    named: Callable[[str], Operator | None]  # By the name in a model file.


SOURCES: list[Source] = []
OPERATORS: dict[str, Operator] = {}  # By every name that a model file may use.
NAMESPACES: defaultdict[str, MutableMapping[str, Operator]]  # Such as "np.random".
NAMESPACES = defaultdict(dict)
NAMESPACES["nd.sparse"] = ChainMap({}, NAMESPACES["nd"])  # Every operator takes sparse operands.
_PREFIXES = ("contrib", "random", "linalg", "image", "sparse")


def made_for(name: str) -> Operator | None:
    """The operator that a source has for a name in a model file."""
    return next(filter(None, (source.named(name) for source in SOURCES)), None)


def register(operator: Operator, paths: Iterable[str], aliases: Iterable[str] = ()) -> Operator:
    """Enter an operator under public paths such as "nd.contrib.boolean_mask"."""
    for name in (operator.name, *aliases):
        OPERATORS[name] = operator
    for path in paths:
        namespace, _, name = path.rpartition(".")
        NAMESPACES[namespace][name] = operator
    return operator


def classic_path(name: str) -> str:
    """Where MXNet's naming convention puts an operator in `mx.nd` and `mx.sym`."""
    prefix, _, rest = name[1:].partition("_")
    if not name.startswith("_"):
        return f"nd.{name}"
    return f"nd.{prefix}.{rest}" if prefix in _PREFIXES else f"nd._internal.{name}"


def classic(*names: str, also: str = "", **fields: Any) -> Callable[[Function], Function]:
    """Define an operator of `mx.nd` and `mx.sym`, by default under its function's name.

    `also` lists further public paths, such as "npx.relu".
    """

    def define(function: Function) -> Function:
        name, *aliases = names or [function.__name__.rstrip("_")]
        assert not {name, *aliases} & OPERATORS.keys(), f"{name} is defined twice"
        paths = [*map(classic_path, (name, *aliases)), *also.split()]
        paths += [f"nd._internal.{name}"] * name.startswith("_random_")
        function.__qualname__ = name  # For Python's own errors about arguments.
        register(Operator(name, function, reads_text=True, **fields), paths, aliases)
        return function

    return define


def numeric(*names: str, **fields: Any) -> Callable[[Function], Function]:
    """Define a function of `mx.np` under NumPy's names for it, such as "linalg.norm"."""

    def define(function: Function) -> Function:
        paths = [f"np.{name}" for name in names or [function.__name__.rstrip("_")]]
        name = paths[0].replace("np.", "_npi_", 1).replace(".", "_")
        assert name not in OPERATORS, f"{name} is defined twice"
        register(Operator(name, function, **fields), paths)
        return function

    return define
