"""The methods and Python operators that arrays and symbols have in common, for each front end."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy

from opgraft._arrays.handle import Flat, Handle, Symbolic
from opgraft._arrays.likes import ArrayLike, AxisLike, DTypeLike, ShapeLike
from opgraft._core.errors import KindError
from opgraft._core.op import BUILT_IN
from opgraft._core.shortcuts import run_binary
from opgraft._core.state import state
from opgraft._interface.manual.page import document
from opgraft._interface.numpy_protocols import NumpyProtocols
from opgraft._operators.lookup import function_at

_OPERANDS = (Handle, Symbolic, Flat, int, float, complex, numpy.generic, numpy.ndarray, list, tuple)
_new = object.__new__


class ArrayOrSymbol:
    """What operators take and give, and so what flows through a block."""

    __slots__ = ()
    __array_priority__ = 1000.0

    if TYPE_CHECKING:  # The front end is unknown here, so any method may exist.

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: object) -> Self: ...
        def __neg__(self) -> Self: ...
        def _combine(self, other: object) -> Self: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __mod__ = __pow__ = __matmul__ = _combine
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = __floordiv__ = _combine
        __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = _combine


if TYPE_CHECKING:  # What `_install` adds to each front end's class.
    from opgraft._stubs.methods import ClassicOperators, NumpyOperators
else:
    ClassicOperators = NumpyOperators = ArrayOrSymbol


class _Fluent:
    """A method that is the operator at `path`, looked up when it is first used."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __get__(self, instance: object, owner: type) -> Any:
        function = function_at(self.path)
        document(function, self.path.rpartition(".")[0])
        for cls in owner.__mro__:  # From now on the function itself is there, which is quicker.
            for name in [name for name, member in vars(cls).items() if member is self]:
                setattr(cls, name, function)
        return function if instance is None else function.__get__(instance, owner)


def _binary(path: str, *, reflected: bool = False, shortcut: str = "") -> Callable[[Any, Any], Any]:
    """A Python operator. `shortcut` is the op that it comes to for floats of one dtype."""
    function, op = function_at(path), BUILT_IN.get(shortcut)
    as_numpy = function_at(f"np.{_NUMPY_NAMES.get(path, path[3:])}")

    def method(self: Any, other: Any) -> Any:
        kind, own = type(other), type(self)
        is_alike = kind is own or kind is float or kind is int
        if is_alike and op is not None and isinstance(self, Handle) and state.tracer is None:
            array = run_binary(op, self._array, other._array if kind is own else other, reflected)
            if array is not NotImplemented:
                handle = _new(own)
                handle._array = array
                return handle
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        is_numpy = getattr(other, "_is_numpy", False) and not getattr(other, "_is_lifted", False)
        chosen = as_numpy if is_numpy else function
        return chosen(other, self) if reflected else chosen(self, other)

    return method


# The name of each Python operator's method, with its function in `mx.np` and in `mx.nd`.
ARITHMETIC = {
    "add": ("add", "add"),
    "sub": ("subtract", "subtract"),
    "mul": ("multiply", "multiply"),
    "truediv": ("divide", "divide"),
    "mod": ("remainder", "modulo"),
    "pow": ("power", "power"),
    "floordiv": ("floor_divide", None),
    "matmul": ("matmul", None),
    "and": ("bitwise_and", None),
    "or": ("bitwise_or", None),
    "xor": ("bitwise_xor", None),
    "lshift": ("left_shift", None),
    "rshift": ("right_shift", None),
}
_COMPARISONS = {
    "eq": ("equal", "equal"),
    "ne": ("not_equal", "not_equal"),
    "lt": ("less", "lesser"),
    "le": ("less_equal", "lesser_equal"),
    "gt": ("greater", "greater"),
    "ge": ("greater_equal", "greater_equal"),
}
_NUMPY_NAMES = {f"nd.{old}": new for new, old in (ARITHMETIC | _COMPARISONS).values()}
# The operators that are methods too.
FLUENT = {
    "np": """all any argmax argmin argpartition argsort broadcast_to choose clip conjugate copy
        cumprod cumsum diagonal dot max mean min nonzero prod put ravel repeat round searchsorted
        squeeze std sum swapaxes take tile trace var""",
    "nd": """abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort
        broadcast_axes broadcast_like broadcast_to cbrt ceil clip cos cosh degrees depth_to_space
        diag exp expm1 fix flip floor log log10 log1p log2 log_sigmoid log_softmax max mean min mish
        nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat
        reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice slice_axis
        slice_like softmax softmin sort space_to_depth split split_v2 sqrt square sum swapaxes take
        tan tanh tile topk transpose trunc zeros_like""",
}


def operator_methods(namespace: str) -> dict[str, Callable[[Any, Any], Any]]:
    """Python's binary operators for a front end, by the names of their methods."""
    methods = {}
    for method, (new, old) in (ARITHMETIC | _COMPARISONS).items():
        name = new if namespace == "np" else old
        if name is not None:
            path, shortcut = f"{namespace}.{name}", new if old and method in ARITHMETIC else ""
            methods[f"__{method}__"] = _binary(path, shortcut=shortcut)
            if method in ARITHMETIC:
                methods[f"__r{method}__"] = _binary(path, reflected=True, shortcut=shortcut)
    return methods


def _install(cls: type, namespace: str) -> None:
    for name, method in operator_methods(namespace).items():
        setattr(cls, name, method)
    for name in FLUENT[namespace].split():
        setattr(cls, name, _Fluent(f"{namespace}.{name}"))


def _spread(lengths: tuple[object, ...]) -> object:
    """Lengths or axes, given one by one or as one sequence."""
    return lengths[0] if len(lengths) == 1 else lengths


class NumpyMethods(NumpyProtocols, NumpyOperators):
    __slots__ = ()
    __neg__, __pos__ = _Fluent("np.negative"), _Fluent("np.positive")
    __abs__, __invert__ = _Fluent("np.absolute"), _Fluent("np.invert")
    __getitem__ = _Fluent("np._internal.getitem")
    __round__, __trunc__ = _Fluent("np.round"), _Fluent("np.trunc")
    __floor__, __ceil__ = _Fluent("np.floor"), _Fluent("np.ceil")
    flatten, conj = _Fluent("np.ravel"), _Fluent("np.conjugate")
    real, imag = property(function_at("np.real")), property(function_at("np.imag"))
    T = property(function_at("np.transpose"))

    def __divmod__(self, other: ArrayLike) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return other // self, other % self

    @property
    def mT(self) -> Self:
        """The array with its last two axes exchanged."""
        return self.swapaxes(-1, -2)

    def compress(self: Any, condition: Any, axis: int | None = None) -> Any:
        """The slices along an axis for which `condition` holds."""
        return numpy.compress(condition, self, axis)

    def reshape(self, *shape: ShapeLike, order: str = "C", **options: bool | None) -> Self:
        """The same elements in another shape; if possible, a view."""
        if not shape:
            raise KindError("reshape needs a shape; for a single element, give ()")
        return _reshape(self, _spread(shape), order, **options)

    def transpose(self, *axes: AxisLike) -> Self:
        """The array with its axes in the given order, by default reversed."""
        return _transpose(self, _spread(axes) if axes else None)

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        """The array converted to `dtype`."""
        if casting != "unsafe":
            raise KindError("a symbol has no dtype to check casting against; leave it out")
        return _astype(self, dtype, copy=copy)


class ClassicMethods(ClassicOperators):
    __slots__ = ()
    __neg__, __abs__ = _Fluent("nd.negative"), _Fluent("nd.abs")

    def expand_dims(self, axis: int, inplace: bool = False, **options: object) -> Self:
        """The array with a new axis of length 1: a copy, or with `inplace` a view."""
        return self._viewed(_expand_dims(self, axis, **options), inplace)

    def flatten(self, inplace: bool = False, **options: object) -> Self:
        """A matrix with the same first axis: a copy, or with `inplace` a view."""
        return self._viewed(_flatten(self, **options), inplace)

    def squeeze(self, axis: AxisLike = None, inplace: bool = False, **options: object) -> Self:
        """The array without axes of length 1: a copy, or with `inplace` a view."""
        return self._viewed(_squeeze(self, axis, **options), inplace)

    def _viewed(self, reshaped: Self, inplace: bool) -> Self:
        """A symbol has no memory to share."""
        return reshaped


_reshape, _transpose, _astype = map(function_at, ("np.reshape", "np.transpose", "np.astype"))
_expand_dims, _flatten, _squeeze = map(function_at, ("nd.expand_dims", "nd.flatten", "nd.squeeze"))
_install(NumpyMethods, "np")
_install(ClassicMethods, "nd")
