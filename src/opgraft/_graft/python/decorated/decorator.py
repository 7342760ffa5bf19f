"""The decorator, and the operator that it returns."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._arrays.mode import mode
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, KindError, blame
from opgraft._core.op import Function
from opgraft._core.types import leaves
from opgraft._graft.python.decorated.definition import Definition
from opgraft._graft.python.decorated.numerical import numerical_gradient
from opgraft._graft.python.decorated.rule import attached_gradient
from opgraft._operators import lookup
from opgraft._operators.gate import Gate

_DEVICE_TYPES = ("cpu", "gpu")
_DEFINED: dict[str, PythonOperator] = {}


class PythonOperator:
    """An operator that `custom_op` has made. Call it on arrays or on symbols."""

    def __init__(self, definition: Definition) -> None:
        functools.update_wrapper(self, definition.function, updated=())
        self.__name__ = definition.name
        self._definition, self._operator = definition, definition.operator()
        self._gates = [
            Gate(self._operator, definition.name, is_numpy=is_numpy, symbolic=False).entry()
            for is_numpy in (False, True)
        ]

    def __call__(self, *args: object, **kwargs: object) -> Any:
        has_class = any(hasattr(each, "_is_numpy") for each in leaves((args, kwargs)))
        return self._gates[mode.array and not has_class](args, kwargs)

    def gradient(
        self, function: Callable[..., object] | None = None, *, numpy: bool = False
    ) -> Any:
        """Decorate the function that gives the gradient of each input, or None for zeros.

        It takes the gradient of the output, then by name whichever of the operator's parameters
        it needs, and `out` for the result. With several outputs, those are tuples. It is written
        in opgraft ops, which gives higher orders, or with `numpy=True` in NumPy.
        """
        if function is None:
            return functools.partial(self.gradient, numpy=numpy)
        self._definition.attach_gradient(attached_gradient(self._definition, function, numpy))
        return self._or(function)

    def kernel(self, device: Device | str) -> Callable[[Function], Function]:
        """Decorate a function of NumPy arrays that computes the operator on one type of device."""
        device_type = device.device_type if isinstance(device, Device) else device
        if device_type not in _DEVICE_TYPES:
            raise ArgumentError(
                f"a kernel of {self.__name__} is for 'cpu' or 'gpu', not {device!r}"
            )

        def attach(function: Function) -> Function:
            self._definition.attach_kernel(device_type, function)
            return self._or(function)

        return attach

    def _or(self, function: Callable[..., object]) -> Any:
        """A function that takes over the operator's name, as with `property`, must not lose it."""
        names = [getattr(each, "__name__", None) for each in (function, self._definition.function)]
        return self if names[0] == names[1] else function

    def __reduce__(self) -> tuple[object, ...]:
        return _defined, (self.__name__,)

    def __repr__(self) -> str:
        return f"<custom_op {self.__name__}>"


def _defined(name: str) -> PythonOperator:
    if name not in _DEFINED:
        raise ArgumentError(f"there is no operator {name!r}; define it with @mx.custom_op first")
    return _DEFINED[name]


def custom_op(
    function: Callable[..., object] | str | None = None,
    /,
    *,
    name: str | None = None,
    numpy: bool = False,
    grad: Callable[..., object] | str | None = None,
    outputs: int | Sequence[str] | Callable[..., object] | None = None,
    shape: object = None,
    dtype: object = None,
    stype: object = None,
    pure: bool = False,
    mutates: str | Sequence[str] = (),
) -> Any:
    """Make a function an operator of `nd`, `sym` and `npx`, under `name` or its own name.

    The function gets `mx.np` arrays and is differentiated and compiled with the code around it.
    With `numpy=True` it gets read-only NumPy arrays and SciPy matrices instead. Its gradient
    is then that of `opgraft.grad`, unless it has an `@operator.gradient` or `grad="numerical"`.

    `outputs` (a number or names), `shape`, `dtype` and `stype` declare the results, and are checked
    on every call. Each is a value, or a function of the operator's parameters that gets that
    property of each input. A `pure` operator may be merged or dropped. `mutates` names the inputs
    that it writes to.
    """
    if isinstance(function, str):
        function, name = None, function
    if function is None:
        declarations: dict[str, Any] = {
            "outputs": outputs,
            "shape": shape,
            "dtype": dtype,
            "stype": stype,
        }
        return functools.partial(
            custom_op, name=name, numpy=numpy, grad=grad, pure=pure, mutates=mutates, **declarations
        )
    name = _checked_name(name or getattr(function, "__name__", ""), function)
    try:
        definition = Definition(
            name,
            function,
            is_numpy=numpy,
            is_pure=pure,
            mutates=[mutates] if isinstance(mutates, str) else list(mutates),
            outputs=[outputs] if isinstance(outputs, str) else outputs,
            shape=shape,
            dtype=dtype,
            stype=stype,
        )
        operator = PythonOperator(definition)
        if grad == "numerical":
            definition.attach_gradient(numerical_gradient(name, definition))
        elif callable(grad):
            operator.gradient(grad)
        elif grad is not None:
            raise ArgumentError(f"grad must be a function or 'numerical', not {grad!r}")
    except ArgumentError as error:
        raise blame(error, name, ()) from None
    _enter(operator)
    return operator


def _checked_name(name: str, function: object) -> str:
    if not callable(function):
        raise KindError(f"custom_op decorates a function, not {function!r}")
    if not name.isidentifier():
        raise ArgumentError(f"{name!r} cannot be an operator's name; pass one as name=")
    if name not in _DEFINED and lookup.is_taken(name):
        raise ArgumentError(f"there already is a built-in named {name!r}; pass another as name=")
    return name


def _enter(operator: PythonOperator) -> None:
    name = operator.__name__
    if name in _DEFINED:
        _DEFINED[name]._definition.revise()
    _DEFINED[name] = operator
    lookup.add(operator._operator)
