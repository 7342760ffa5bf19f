"""The functions that users call, on nested lists of either arrays or symbols."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError, UnsupportedError
from opgraft._core.size import TracedSize, example_of
from opgraft._core.state import state
from opgraft._core.types import leaves, map_leaves
from opgraft._export.mxnet import control_symbols
from opgraft._export.mxnet.recorder import Recorder
from opgraft._interface.repeatable import changing_nothing
from opgraft._operators.control import running
from opgraft._symbol.composition import SymbolBase, on_arrays, on_symbols
from opgraft._symbol.naming import scopes


def foreach(body: Callable[..., Any], data: Any, init_states: Any, name: str = "foreach") -> Any:
    """Run `outputs, states = body(rows, states)` along axis 0 of `data`.

    It returns the stacked outputs and the last states. Each may be an array or a nested list.
    """
    given = _Nesting((data, init_states))
    if given.carries_arrays:
        _require_no_export("foreach")
        return on_arrays(foreach, (_for_arrays(body), data, init_states), {})
    items, count = given.flat((data, init_states)), len(leaves(data))
    result = _Nesting(())

    def step(*flat: Any) -> list[Any]:
        return result.of_step(body(*given.nested(flat)), len(items) - count)

    if given.is_symbolic:
        return result.nested(
            control_symbols.scan(step, items[:count], items[count:], _unique(name))
        )
    has_scalars = mode.shape or any(given.kinds)
    watching = functools.partial(changing_nothing, body)
    return result.nested(running.scan(step, items[:count], items[count:], has_scalars, watching))


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: Any = None,
    name: str = "while_loop",
) -> Any:
    """Run `outputs, loop_vars = func(*loop_vars)` for as long as `cond(*loop_vars)` is true.

    It returns the outputs, stacked and padded with zeros to `max_iterations`, and the last
    variables. On arrays outside a graph, a loop that takes no step has `[]` for its outputs.
    """
    if type(max_iterations) is not TracedSize and max_iterations is not None:
        max_iterations = int(max_iterations)
    if max_iterations is None or example_of(max_iterations) < 0 or not leaves(loop_vars):
        raise ArgumentError("while_loop needs max_iterations, and at least one variable")
    if _Nesting(loop_vars).carries_arrays:
        _require_no_export("while_loop")
        arguments = _for_arrays(cond), _for_arrays(func), loop_vars, max_iterations, name
        return on_arrays(_while_loop, (*arguments, True), {})
    return _while_loop(cond, func, loop_vars, max_iterations, name, False)


def _while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    limit: int,
    name: str,
    always_pads: bool,
) -> Any:
    spread = loop_vars if isinstance(loop_vars, list | tuple) else [loop_vars]
    given, result = _Nesting(spread), _Nesting(([], loop_vars))
    states = given.flat(spread)

    def test(*flat: Any) -> list[Any]:
        return [_condition(cond(*given.nested(flat)))]

    def step(*flat: Any) -> list[Any]:
        return result.of_step(func(*given.nested(flat)), len(states))

    if given.is_symbolic:
        return result.nested(control_symbols.loop(test, step, states, int(limit), _unique(name)))
    _refuse_export("while_loop")
    is_padded = always_pads or state.tracer is not None
    return result.nested(running.loop(test, step, states, limit, is_padded))


def cond(
    pred: Any,
    then_func: Callable[..., Any],
    else_func: Callable[..., Any],
    inputs: Any = None,
    name: str = "cond",
) -> Any:
    """`then_func()` if `pred` is true, and otherwise `else_func()`. Only that one is computed.

    With `inputs`, all three are functions of them.
    """
    if inputs is not None:
        spread = inputs if isinstance(inputs, list | tuple) else [inputs]
        return cond(
            pred(*spread), lambda: then_func(*spread), lambda: else_func(*spread), name=name
        )
    if not isinstance(pred, Handle | SymbolBase):
        return then_func() if pred else else_func()
    given, results = _Nesting(pred), list[_Nesting]()
    if given.carries_arrays:
        _require_no_export("cond")
        return on_arrays(cond, (pred, _for_arrays(then_func), _for_arrays(else_func)), {})
    if not given.is_symbolic:
        _refuse_export("cond")
        if state.tracer is None:
            return then_func() if running.holds([pred._array]) else else_func()  # type: ignore[union-attr]

    def branch(function: Callable[..., Any]) -> Callable[[], list[Any]]:
        def flat() -> list[Any]:
            outputs = function()
            results.append(_Nesting(outputs))
            if len(results) == 2 and results[0].layout != results[1].layout:
                raise ArgumentError(
                    "both branches of a cond must give as many arrays, nested alike"
                )
            return results[-1].flat(outputs)

        return flat

    branches = branch(then_func), branch(else_func)
    if given.is_symbolic:
        flat = control_symbols.choice(pred, *branches, _unique(name))
    else:
        flat = running.choice(_condition(pred), *branches)
    return results[-1].nested(flat)


class _Nesting:
    """How public arrays or symbols were nested, to rebuild that around core arrays or symbols."""

    def __init__(self, tree: Any) -> None:
        self._adopt(tree)

    def _adopt(self, tree: Any) -> None:
        tree, serials = _ungrouped(tree), itertools.count()
        items = leaves(tree)
        if not all(isinstance(item, Handle | SymbolBase) for item in items):
            raise KindError("control flow takes and gives arrays or symbols, or lists of them")
        self.layout = map_leaves(lambda _: next(serials), tree)
        self.kinds = [item._is_numpy for item in items]
        symbols = [item for item in items if isinstance(item, SymbolBase)]
        self.is_symbolic = bool(symbols)
        self.carries_arrays = self.is_symbolic and all(each._values for each in symbols)

    def flat(self, tree: Any) -> list[Any]:
        return [x._array if isinstance(x, Handle) else x for x in leaves(_ungrouped(tree))]

    def nested(self, flat: Sequence[Any]) -> Any:
        def public(position: int) -> Any:
            item, is_numpy = flat[position], self.kinds[position]
            if type(item) is Array:
                return wrap(item, is_numpy)
            return item.as_np_ndarray() if is_numpy else item

        return map_leaves(public, self.layout)

    def of_step(self, returned: Any, state_count: int) -> list[Any]:
        """Adopt what a loop's body returned, and give it flat."""
        if not isinstance(returned, list | tuple) or len(returned) != 2:
            raise ArgumentError("the body of a loop must return its outputs and its states")
        parts = tuple([] if x is None else list(x) if type(x) is tuple else x for x in returned)
        self._adopt(parts)
        if (count := len(self.flat(parts[1]))) != state_count:
            raise ArgumentError(f"the body of a loop got {state_count} states and gave {count}")
        return self.flat(parts)


def _ungrouped(tree: Any) -> Any:
    def outputs(x: Any) -> Any:
        return list(x) if isinstance(x, SymbolBase) and len(x._ports) > 1 else x  # type: ignore[call-overload]

    return map_leaves(outputs, tree)


def _condition(value: Any) -> Any:
    return value if isinstance(value, SymbolBase) else as_array(value)


def _for_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: on_symbols(function, args, {})


def _unique(name: str) -> str:
    return scopes.names[-1].get(None, name)


def _require_no_export(name: str) -> None:
    """An export that fails so tries again on plain symbols, whose nodes can hold subgraphs."""
    if isinstance(state.tracer, Recorder):
        raise UnsupportedError(
            f"to export {name}, every block must define hybrid_forward, and export gets no inputs="
        )


def _refuse_export(name: str) -> None:
    if isinstance(state.tracer, Recorder):
        state.tracer.refuse(f"it uses {name} outside a hybrid_forward")


FUNCTIONS = {function.__name__: function for function in (cond, foreach, while_loop)}
