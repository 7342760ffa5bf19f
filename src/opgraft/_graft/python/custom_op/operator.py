"""`Custom`, which calls an operator registered with `mx.operator.register`."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from typing import Any

from opgraft._arrays.handle import Symbolic
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import DYNAMIC, DType, Shape
from opgraft._graft.python.custom_op.built_in import BUILT_IN_PROPS
from opgraft._graft.python.custom_op.call import CustomCall
from opgraft._graft.python.custom_op.front import Front
from opgraft._graft.python.user_code import call_user
from opgraft._operators.lookup import function_at
from opgraft._operators.table import Arguments, Nested, classic
from opgraft._symbol.composition import Deferred, Port

# Each `CustomOpProp` class, and whether its operators get `mx.np` arrays.
PROPS: dict[str, tuple[type, bool]] = {name: (x, True) for name, x in BUILT_IN_PROPS.items()}


def as_function(op_type: str, is_symbolic: bool) -> Callable[..., object]:
    """A registered operator as a function of `mx.np` arrays or symbols."""

    def function(*args: object, **kwargs: object) -> object:
        return function_at("npx.custom", symbolic=is_symbolic)(*args, op_type=op_type, **kwargs)

    function.__name__ = function.__qualname__ = op_type
    function.__doc__ = PROPS[op_type][0].__doc__
    return function


def built_in_functions(*, is_symbolic: bool) -> dict[str, Callable[..., object]]:
    return {op_type: as_function(op_type, is_symbolic) for op_type in BUILT_IN_PROPS}


def _prepare(op_type: str | None, options: Arguments) -> CustomCall:
    if op_type is None:
        raise ArgumentError("say which operator to call, as op_type='name'")
    if op_type not in PROPS:
        nearest = difflib.get_close_matches(str(op_type), PROPS)
        raise ArgumentError(
            f"no operator is registered as {op_type!r}"
            + (f"; the nearest names are {', '.join(nearest)}" if nearest else "")
            + f". Run the code that has @mx.operator.register({op_type!r}) first, before loading a "
            "model too"
        )
    prop_class, is_numpy = PROPS[op_type]
    prop = call_user(op_type, prop_class, **{key: str(value) for key, value in options.items()})
    return CustomCall(op_type, prop, Front(is_numpy))


def _bound(arguments: Arguments) -> tuple[CustomCall, dict[str, Any]]:
    """The operator, and each of its inputs by name: None for one that is not given."""
    named = {key: value for key, value in arguments.items() if key not in ("inputs", "op_type")}
    kinds = (Array, Symbolic, Port, Deferred)
    inputs = {key: value for key, value in named.items() if isinstance(value, kinds)}
    call = _prepare(arguments["op_type"], {k: v for k, v in named.items() if k not in inputs})
    names = [*call.declared.arguments, *call.declared.states]
    free = [name for name in names if name not in inputs]
    if len(arguments["inputs"]) > len(free) or not inputs.keys() <= set(names):
        raise ArgumentError(f"{call.name} takes the inputs {', '.join(names) or '(none)'}")
    inputs.update(zip(free, arguments["inputs"], strict=False))
    return call, {name: inputs.get(name) for name in names}


def _refine(arguments: Arguments) -> dict[str, Shape]:
    call, inputs = _bound(arguments)
    given = [getattr(inputs[name], "shape", None) for name in call.declared.arguments]
    if given and given[0] is None:
        return {}
    known = zip(inputs, call.declared.shapes(given)[0], strict=False)
    # An empty shape is MXNet's "unknown", which `infer_shape` may hand back as it came.
    return {name: shape for name, shape in known if shape and DYNAMIC not in shape}


def _refine_dtypes(arguments: Arguments) -> dict[str, DType]:
    call, inputs = _bound(arguments)
    given = [getattr(inputs[name], "dtype", None) for name in call.declared.arguments]
    if given and given[0] is None:
        return {}
    known = zip(inputs, call.declared.input_dtypes(given), strict=False)
    return {name: dtype for name, dtype in known if dtype is not None}


@classic(
    "Custom",
    "_npi_Custom",
    also="npx.custom",
    inputs=lambda arguments: _bound(arguments)[1],
    outputs=lambda arguments: _bound(arguments)[0].declared.outputs,
    mutates=lambda arguments: _bound(arguments)[0].declared.states,
    ignores_gradient=lambda arguments: not _bound(arguments)[0].declared.dependencies.heads,
    refine=_refine,
    refine_dtypes=_refine_dtypes,
    has_text_options=True,
)
def custom(*inputs: Array, op_type: str | None = None, **options: Nested) -> Any:
    """Call the operator registered as `op_type` on its arguments, then its auxiliary states.

    Inputs may also be given by name. The other keywords reach the `CustomOpProp` as strings.
    """
    call, named = _bound({"inputs": inputs, "op_type": op_type, **options})
    if missing := [name for name, array in named.items() if array is None]:
        raise ArgumentError(f"{op_type} needs the input {missing[0]}; it takes {', '.join(named)}")
    outputs = call.apply(list(named.values()))
    return outputs[0] if len(outputs) == 1 else outputs
