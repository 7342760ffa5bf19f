"""`odeint` and `solve_ivp`, with its events and its interpolant."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.escapes import note_escape
from opgraft._core.op import Op, missing_gradient
from opgraft._core.state import state
from opgraft._core.types import FLOAT64, Tensor, TensorType
from opgraft._ops.elementwise import astype, equal, identity, where
from opgraft._ops.index import slice_axis, unstack
from opgraft._ops.shape import broadcast_to, expand_dims, narrow, reshape, stack, swap_axes
from opgraft._python.aids import unfollowed
from opgraft._python.lifted import Lifted, seen
from opgraft._python.operands import opened
from opgraft._transforms.solvers.callbacks import Callback, as_array
from opgraft._transforms.solvers.flows import Accuracy, Flow
from opgraft._transforms.solvers.official import Official, solver
from opgraft._transforms.solvers.roots import Equation
from opgraft._transforms.solvers.routines import Routine
from opgraft._transforms.solvers.sensitivities import pulled_by

_ODEINT_TOLERANCE = 1.49012e-8


class _Solution:
    """The exact one of a call, as a function of the time."""

    def __init__(self, call: Official, flow: Flow, start: Array) -> None:
        y0 = reshape(call.inputs["y0"], shape=(-1,))
        self.flow, self.start = flow, astype(start, FLOAT64)
        self.others = [identity(x) for x in (astype(y0, FLOAT64), *flow.callback.parameters)]

    def attach(self, rows: Array, times: Array) -> Array:
        return self.flow.attach(rows, [self.start, astype(times, FLOAT64), *self.others])


def _flow(callback: Callback, point: Callable[[Array, Array], list[Array]], limits: Any) -> Flow:
    """`point` arranges the time and the state as the user's function takes them."""

    def rate(t: Array, y: Array, *parameters: Array) -> list[Array]:
        found = reshape(callback.on_arrays(point(t, y), parameters), shape=(-1,))
        return [found if found.shape == y.shape else broadcast_to(found, shape=y.shape)]

    rtol, atol, max_step = (float(numpy.min(x)) for x in limits)
    accuracy = Accuracy(rtol, atol, max_step if math.isfinite(max_step) else 0)
    return Flow(callback, Routine(callback.name, rate), accuracy)


@solver("scipy.integrate.odeint")
def _odeint(call: Official) -> Any:
    if not (isinstance(call.arguments.get("args", ()), tuple) and call.take_inputs("y0", "t")):
        return NotImplemented
    callback = call.take_callbacks(call.take_args(), "func", "Dfun")
    result = call.solve()
    rows, *report = result if isinstance(result, tuple) else [result]
    if not (state.recording and rows.size):
        return result
    option = call.options.get
    order = 1 if option("tfirst") else -1
    tolerances = (_ODEINT_TOLERANCE if option(x) is None else option(x) for x in ("rtol", "atol"))
    flow = _flow(callback, lambda t, y: [t, y][::order], (*tolerances, option("hmax", 0)))
    times = reshape(call.inputs["t"], shape=(-1,))
    rows = Lifted._of(_Solution(call, flow, slice_axis(times, 0, 0)).attach(rows._array, times))
    return (rows, *report) if report else rows


@solver("scipy.integrate.solve_ivp")
def _solve_ivp(call: Official) -> Any:
    args, events = call.arguments.pop("args", None), call.arguments.get("events")
    events = [] if events is None else [events] if callable(events) else events
    is_usual = isinstance(args, tuple | list | None) and isinstance(events, tuple | list)
    if not (is_usual and call.take_inputs("t_span", "y0", "t_eval")):
        return NotImplemented
    args = tuple(opened(call.session, args or ()))
    callback = call.take_callbacks(args, "fun", "jac")
    watched = _take_events(call, opened(call.session, events), args) if events else []
    result = call.solve(() if "t_eval" in call.inputs and not events else ("t", "y"))
    # What needs the callbacks later cannot have them if they are Python's.
    is_kept = not any(each.is_python for each in (callback, *watched))
    solution = None
    if state.recording and result["success"] and (is_kept or not events):
        option = call.options.get
        limits = option("rtol", 1e-3), option("atol", 1e-6), option("max_step", 0)
        is_column = option("vectorized")
        flow = _flow(callback, lambda t, y: [t, expand_dims(y, 1) if is_column else y], limits)
        solution = _Solution(call, flow, slice_axis(call.inputs["t_span"], 0, 0))
        _attach(call, result, solution, watched)
    if result["sol"] is not None:
        size = math.prod(call.inputs["y0"].actual_shape)
        result["sol"] = _Interpolant(result["sol"], size, solution if is_kept else None)
    return result


def _attach(call: Official, result: Any, solution: _Solution, events: Sequence[Callback]) -> None:
    end = astype(slice_axis(call.inputs["t_span"], 0, 1), FLOAT64)
    latest = []
    for number, event in enumerate(events):
        if len(result["t_events"][number]):
            times = _event_times(event, solution, result["t_events"][number]._array)
            states = solution.attach(result["y_events"][number]._array, times)
            result["t_events"][number], result["y_events"][number] = map(
                Lifted._of, (times, states)
            )
            latest.append(slice_axis(times, 0, -1))
    if not isinstance(result["y"], Lifted):  # It reached none of the times.
        return
    times = result["t"]._array
    if "t_eval" in call.inputs:
        times = identity(narrow(call.inputs["t_eval"], axis=0, start=0, length=times.shape[0]))
    else:
        for time in latest if result["status"] == 1 else ():  # One of those events ended it.
            end = where(equal(time, slice_axis(times, 0, -1)), time, end)
        times = pulled_by(_to_the_ends, call.name, times, [solution.start, end])
    rows = solution.attach(swap_axes(result["y"]._array), times)
    result["t"], result["y"] = Lifted._of(times), Lifted._of(swap_axes(rows))


def _to_the_ends(g: Tensor, _times: Tensor, _ends: Sequence[Tensor], wanted: Sequence[int]) -> Any:
    """The times between, which the solver chose, count as fixed."""
    return [slice_axis(g, 0, -position) for position in wanted]


# Events.


def _take_events(call: Official, events: Sequence[Any], args: Sequence[Any]) -> list[Callback]:
    first = len(call.callbacks)
    call.callbacks += [Callback(call.name, event, args) for event in events]
    traits = [
        {
            name: seen(call.session.call(getattr, event, name, 0))
            for name in ("terminal", "direction")
        }
        for event in events
    ]

    def make(functions: Sequence[Any]) -> list[Any]:
        marked = [functools.partial(function) for function in functions[first:]]
        for function, own in zip(marked, traits, strict=True):
            vars(function).update(own)
        return marked

    call.replace("events", make)
    return call.callbacks[first:]


def _event_times(event: Callback, solution: _Solution, times: Array) -> Array:
    """They are the roots of the event's function along the solution."""
    flow, count, own = solution.flow, times.actual_shape[0], len(solution.others)

    def residual(times: Array, start: Array, *others: Array) -> list[Array]:
        states = flow.solve(start, times, *others[:own])
        points = zip(*(unstack(x, axis=0, count=count) for x in (times, states)), strict=True)
        return [stack([reshape(event.on_arrays(x, others[own:]), shape=()) for x in points], 0)]

    equation = Equation(event, residual, is_elementwise=True, slack=math.inf)
    return equation.attach(times, [solution.start, *solution.others, *event.parameters])


# Dense output.


class _Interpolant:
    """Stands for SciPy's `OdeSolution`, which is in a box."""

    def __init__(self, boxed: Array, size: int, solution: _Solution | None) -> None:
        self._boxed, self._size, self._solution = boxed, size, solution

    @unfollowed
    def __call__(self, t: Any) -> Any:
        session = state.session
        if session is None or not session.lifts or (times := as_array(session, t)) is None:
            return self._boxed.read("an interpolant").item()(t)
        size = self._size
        advice = "It has one if the solver succeeds and its callbacks can be compiled."
        op = Op(
            "OdeSolution",
            lambda boxed, times: boxed.item()(times).astype(FLOAT64),
            lambda _boxed, times: TensorType((size, *times.shape), FLOAT64),
            missing_gradient("This interpolant of scipy.integrate.solve_ivp", advice),
            opaque="it is SciPy's own",
        )
        columns = op(self._boxed, times)
        if self._solution is None:
            return Lifted._of(columns)
        if not times.ndim:
            row = self._solution.attach(expand_dims(columns, 0), expand_dims(times, 0))
            return Lifted._of(slice_axis(row, 0, 0))
        return Lifted._of(swap_axes(self._solution.attach(swap_axes(columns), times)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if state.recording and (entry := self._boxed.origin()) is not None:
            note_escape(entry, f"OdeSolution.{name}")
        return getattr(self._boxed.read(f"OdeSolution.{name}").item(), name)
