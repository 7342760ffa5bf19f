"""A symbol bound to arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from numpy import ndarray

from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, zeros_on
from opgraft._core.backward import REQUESTS, backward, mark_variable
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError, KindError, MXNetError, describe
from opgraft._core.process.collector import collector_paused
from opgraft._core.state import changed, state, unobserved
from opgraft._core.transfer import brought_to
from opgraft._core.types import DType, Shape, TensorType, type_of
from opgraft._core.views import view
from opgraft._operators.classic.sparse import retain
from opgraft._operators.gate import assign
from opgraft._operators.numpy.creation import copied
from opgraft._ops.shape import narrow, reshape
from opgraft._symbol.composition import Port, SymbolBase, ordered, symbol_of, variables
from opgraft._symbol.evaluation import evaluate
from opgraft._symbol.heads import needing_gradients
from opgraft._symbol.inference.abstract import TypesOnly
from opgraft._symbol.inference.gradient_storage import gradient_stypes
from opgraft._symbol.inference.partial import Partial, as_partial, is_complete
from opgraft._symbol.inference.shapes import Inference
from opgraft._symbol.watching import input_labels

Arrays = Sequence[Handle | None] | Mapping[str, Handle | None]  # In the symbol's order, or by name.
Monitor = Callable[[str, Any], object]  # Given a name, and an array of the symbol's front end.
Requests = str | Sequence[str] | Mapping[str, str]
_LONG = 200  # Operators.
_WEIGHTS = "weight", "bias", "gamma", "beta", "parameters"  # Only a name tells them from data.


class Executor:
    """Runs a symbol, compiled, on the arrays in `arg_dict` and `aux_dict`. `bind` makes one."""

    __module__ = "opgraft.executor"

    def __init__(
        self,
        sym: Any,
        ctx: Device | None,
        args: Arrays,
        args_grad: Arrays | None = None,
        grad_req: Requests = "write",
        aux_states: Arrays | None = None,
        *,
        _inferred: Inference | None = None,
    ) -> None:
        self._symbol, self._device = sym, usable_device(ctx)
        self._arguments, self._states = sym.list_arguments(), sym.list_auxiliary_states()
        self.arg_dict = _by_name("args", args, self._arguments)
        self.aux_dict = _by_name("aux_states", aux_states or {}, self._states)
        grads = _by_name("args_grad", args_grad or {}, self._arguments, is_complete=False)
        self.grad_dict: dict[str, Any] = {name: grads.get(name) for name in self.arg_dict}
        self._requests = _requests(grad_req, self._arguments)
        self._is_numpy = sym._is_numpy or any(x._is_numpy for x in self.arg_dict.values())
        names = enumerate(self.arg_dict | self.aux_dict)
        weights = [i for i, name in names if name.endswith(_WEIGHTS) or name in self.aux_dict]
        from opgraft._runtime.cache import TraceCache  # The tracer loads late.

        self._graphs = TraceCache(f"Executor({sym.name})", weights=weights)
        self._outputs: list[Any] | None = None
        self._monitor: tuple[Monitor, bool] | None = None
        self._recorded: tuple[list[Array], dict[str, Array]] | None = None  # Heads, and leaves.
        for name, grad in grads.items():
            if self._requests[name] != "null":
                _require_shape(f"the gradient of {name}", grad._array, self.arg_dict[name]._array)
        self._inferred = _inferred or self._infer(self.arg_dict | self.aux_dict)

    @property
    def arg_arrays(self) -> list[Any]:
        return [self.arg_dict[name] for name in self._arguments]

    @property
    def grad_arrays(self) -> list[Any]:
        """The gradient of each argument; None for one that has none."""
        return [self.grad_dict[name] for name in self._arguments]

    @property
    def aux_arrays(self) -> list[Any]:
        return [self.aux_dict[name] for name in self._states]

    @property
    def outputs(self) -> list[Any]:
        """Arrays that each `forward` writes its results to. Before the first they are zeros."""
        if self._outputs is None:
            found, ports = self._inferred, self._symbol._ports
            arrays = [found.array(port) for port in ports if is_complete(found.shape(port))]
            blanks = [_zeros(type_of(x.data), self._device, self._is_numpy) for x in arrays if x]
            self._outputs = blanks if len(blanks) == len(ports) else []
        return self._outputs

    @property
    def output_dict(self) -> dict[str, Any]:
        names = self._symbol.list_outputs()
        if len(set(names)) < len(names):
            raise ArgumentError(f"two outputs share a name, among {names}; use `outputs`")
        return dict(zip(names, self.outputs, strict=False))

    def forward(self, is_train: bool = False, **kwargs: object) -> list[Any]:
        """Compute the outputs, as new arrays. Keywords are first copied into `arg_dict`."""
        return self._forward(is_train, kwargs, {})

    def _forward(
        self, is_train: bool, inputs: Mapping[str, object], rows: Mapping[str, Array]
    ) -> list[Any]:
        """`forward`, on only the given `rows` of some row-sparse arguments."""
        if state.tracer is not None:
            state.tracer.abandon("it runs an executor")
        _copy_all(_matched(self.arg_dict, inputs, "argument"))
        # Aliases have a place of their own on the tape, so the bound arrays keep theirs.
        arrays = {name: x._array.alias() for name, x in (self.arg_dict | self.aux_dict).items()}
        with unobserved():
            for name, ids in rows.items():
                arrays[name] = retain(arrays[name], brought_to(ids, arrays[name].buffer.device))
        learned = {
            name: arrays[name]
            for name, grad in self.grad_dict.items()
            if grad is not None and self._requests[name] != "null"
        }
        self._recorded = None
        with self._device, changed(recording=bool(learned), training=bool(is_train), tracer=None):
            for name, array in learned.items():
                mark_variable(array, self.grad_dict[name]._array, self._requests[name])
            if self._monitor is None:
                modes = mode.shape, mode.array, mode.floats
                if learned and self._outputs is None and self._is_long_and_plain(arrays.values()):
                    types = TypesOnly(may_run=False)
                    self._graphs.trace_ahead(self._evaluate, list(arrays.values()), modes, types)
                heads, _ = self._graphs(self._evaluate, list(arrays.values()), modes)
            else:
                heads = self._monitored(arrays, *self._monitor)
        self._recorded = heads, learned
        with unobserved():
            self._keep(heads)
            return [wrap(copied(head), self._is_numpy) for head in heads]

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Write or add to `grad_dict` the gradients of the last `forward`.

        `out_grads` is an array for each output, in order or by name. By default they are ones.
        A list may stop short of the last outputs, if those are losses or blocked.
        """
        if self._recorded is None:
            raise MXNetError("call forward(is_train=True) before backward")
        heads, learned = self._recorded
        if out_grads is None:
            out_grads = [None] * len(heads)
        elif isinstance(out_grads, Mapping):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        elif not isinstance(out_grads, Sequence):
            out_grads = [out_grads]
        if len(out_grads) != len(heads):
            needs = needing_gradients(self._symbol._ports, learned)
            rest = list(zip(needs, heads, strict=True))[len(out_grads) :]
            if not rest or any(is_needed and head.origin() is not None for is_needed, head in rest):
                raise ArgumentError(
                    f"there are {len(heads)} outputs and {len(out_grads)} out_grads; only the last "
                    "ones can go without, if they are losses or blocked"
                )
            out_grads = [*out_grads, *[None] * len(rest)]
        with unobserved():
            used = [i for i, head in enumerate(heads) if head.origin() is not None]
            grads = [None if out_grads[i] is None else as_array(out_grads[i]) for i in used]
            targets = [array.variable for array in learned.values() if array.variable]
            for target in targets:
                target.is_fresh = False
            backward([heads[i] for i in used], grads, retain_graph=True, train_mode=is_train)
            for target in targets:
                if not target.is_fresh and target.request == "write":
                    assign(target.grad, zeros_on(self._device, type_of(target.grad.data)))

    def copy_params_from(
        self,
        arg_params: Mapping[str, object],
        aux_params: Mapping[str, object] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy arrays, by name, into `arg_dict` and `aux_dict`."""
        pairs = []
        for bound, given, kind in (
            (self.arg_dict, arg_params, "argument"),
            (self.aux_dict, aux_params or {}, "auxiliary state"),
        ):
            wanted = {n: x for n, x in given.items() if n in bound or not allow_extra_params}
            pairs += _matched(bound, wanted, kind)
        _copy_all(pairs)

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Sequence[int]
    ) -> Executor:
        """An executor for other input shapes, which shares the memory of arrays that do not grow.

        Only with `partial_shaping` may an array that is not named change shape.
        """
        bound = self.arg_dict | self.aux_dict
        shapes = {name: as_partial(shape, mode.shape) for name, shape in kwargs.items()}
        types = {name: type_of(x._array.data) for name, x in bound.items()}
        dtypes, stypes = ({n: kind[i] for n, kind in types.items()} for i in (1, 2))
        found = Inference(self._symbol._ports, shapes, dtypes, stypes).shapes  # type: ignore[arg-type]
        changes = {n: s for n, s in found.items() if is_complete(s) and s != types[n].shape}
        if not partial_shaping and (others := changes.keys() - kwargs.keys()):
            raise ArgumentError(
                f"{min(others)} would change shape too; name it, or pass partial_shaping=True"
            )

        def resized(arrays: Mapping[str, Handle | None]) -> dict[str, Handle]:
            return {
                name: x if (shape := changes.get(name)) is None else _resized(x, shape)
                for name, x in arrays.items()
                if x is not None
            }

        args, grads, states = map(resized, (self.arg_dict, self.grad_dict, self.aux_dict))
        return Executor(self._symbol, self._device, args, grads, self._requests, states)

    def set_monitor_callback(self, callback: Monitor | None, monitor_all: bool = False) -> None:
        """Have `forward` call `callback(name, array)` for every operator's results, uncompiled.

        With `monitor_all` it gets each operator's inputs too, and a variable also under its own
        name. None ends the monitoring.
        """
        self._monitor = None if callback is None else (callback, monitor_all)

    def debug_str(self) -> str:
        """The symbol that it runs, as text."""
        return self._symbol.debug_str()

    def get_optimized_symbol(self) -> Any:
        """The symbol that it runs. What the compiler makes of that is not a symbol."""
        return self._symbol

    def _infer(self, bound: Mapping[str, Handle]) -> Inference:
        arrays = {name: x._array for name, x in bound.items()}
        return Inference(
            self._symbol._ports,
            {name: array.actual_shape for name, array in arrays.items()},
            {name: array.dtype for name, array in arrays.items()},
            {name: array.stype for name, array in arrays.items()},
        )

    def _is_long_and_plain(self, arrays: Iterable[Array]) -> bool:
        """Then even its first step is quicker as a graph than op by op."""
        operators = [node.operator for node in ordered(self._symbol._ports) if node.operator]
        return (
            len(operators) >= _LONG
            and all(each.is_built_in for each in operators)
            and all(type(x.buffer.data) is ndarray and x.layout is None for x in arrays)
        )

    def _evaluate(self, arrays: Sequence[Array]) -> tuple[list[Array], None]:
        names = [*self.arg_dict, *self.aux_dict]
        with collector_paused() if state.tracer else nullcontext():
            return evaluate(self._symbol, dict(zip(names, arrays, strict=True))), None

    def _monitored(
        self, arrays: Mapping[str, Array], callback: Monitor, with_inputs: bool
    ) -> list[Array]:
        nodes = ordered(self._symbol._ports)
        ports = [Port(node, index) for node in nodes for index in range(node.count)]
        everything = symbol_of(ports, False)
        values = dict(zip(ports, evaluate(everything, arrays), strict=True))
        with unobserved():
            for name, port in zip(everything.list_outputs(), ports, strict=True):
                if (node := port.node).operator is None:
                    continue
                shown = []
                if with_inputs and port.index == 0:
                    for role, source in input_labels(node.operator, node.arguments, Port).items():
                        shown += [(source.node.name, source)] * (source.node.operator is None)
                        shown.append((f"{node.name}_{role}", source))
                for label, source in (*shown, (name, port)):
                    callback(label, wrap(copied(values[source]), self._is_numpy))
        return [values[port] for port in self._symbol._ports]

    def _keep(self, heads: Sequence[Array]) -> None:
        old = self._outputs or []
        if [type_of(x._array.data) for x in old] == [type_of(head.data) for head in heads]:
            for output, head in zip(old, heads, strict=True):
                assign(output._array, head)
        else:
            self._outputs = [wrap(copied(head), self._is_numpy) for head in heads]


def allocate(
    symbol: SymbolBase,
    device: Device | None,
    grad_req: Requests,
    shapes: Mapping[str, Partial | None],
    dtypes: Mapping[str, DType],
    stypes: Mapping[str, str],
    shared: Mapping[str, Handle],
) -> Executor:
    """Bind a symbol to zeros of the inferred types, or to the `shared` arrays that have them."""
    found, device = Inference(symbol._ports, shapes, dtypes, stypes), usable_device(device)
    arguments, states = variables(symbol)
    requests = _requests(grad_req, [node.name for node in arguments])
    is_numpy = symbol._is_numpy or mode.array
    arrays, grads, grad_stypes = {}, {}, gradient_stypes(found, symbol._ports)
    for node in arguments + states:
        name, abstract = node.name, found.array(Port(node))
        if abstract is None:
            raise ArgumentError(f"the shape of {name} does not follow; give it, as {name}=(...)")
        kind = type_of(abstract.data)
        fits = name in shared and type_of(shared[name]._array.data) == kind
        arrays[name] = shared[name] if fits else _zeros(kind, device, is_numpy)
        if requests.get(name, "null") != "null":
            grads[name] = _zeros(kind._replace(stype=grad_stypes[node]), device, is_numpy)
    return Executor(symbol, device, arrays, grads, requests, arrays, _inferred=found)


def _zeros(kind: TensorType, device: Device, is_numpy: bool) -> Handle:
    return wrap(zeros_on(device, kind), is_numpy)


def _resized(x: Any, shape: Shape) -> Handle:
    """An array on the start of the memory of `x` if it fits there, and otherwise zeros."""
    array, kind = x._array, type_of(x._array.data)
    if kind.stype != "default" or math.prod(shape) > math.prod(kind.shape):
        return _zeros(kind._replace(shape=shape), x.device, x._is_numpy)
    flat = view(array, reshape, shape=(math.prod(kind.shape),))
    start = view(flat, narrow, axis=0, start=0, length=math.prod(shape))
    return wrap(view(start, reshape, shape=shape).alias(), x._is_numpy)


def _by_name(
    what: str, given: Arrays, names: list[str], is_complete: bool = True
) -> dict[str, Any]:
    if isinstance(given, Mapping):
        found = {name: given[name] for name in names if given.get(name) is not None}
    elif isinstance(given, Sequence) and len(given) == len(names):
        pairs = [(name, x) for name, x in zip(names, given, strict=True) if x is not None]
        found = dict(pairs)
        if twice := [name for name, x in pairs if found[name] is not x]:
            raise ArgumentError(f"two variables are named {twice[0]!r}; rename one")
    else:
        raise ArgumentError(f"{what} must be a dict, or a list with an array for each of {names}")
    if is_complete and (missing := [name for name in names if name not in found]):
        raise ArgumentError(f"{what} has no array for {', '.join(missing)}")
    for name, array in found.items():
        if not isinstance(array, Handle):
            raise KindError(f"{what} must hold opgraft arrays; {name} is a {type(array).__name__}")
    return found


def _requests(given: Requests, names: list[str]) -> dict[str, str]:
    if isinstance(given, str):
        given = [given] * len(names)
    elif isinstance(given, Mapping):
        given = [given.get(name, "null") for name in names]
    if len(given) != len(names) or not set(given) <= set(REQUESTS):
        raise ArgumentError(f"grad_req must be one of {', '.join(REQUESTS)} for each of {names}")
    return dict(zip(names, given, strict=True))


def _require_shape(what: str, given: Array, like: Array) -> None:
    if given.actual_shape != like.actual_shape:
        raise ArgumentError(
            f"{what} is {describe(given)}, but {describe(like)} is bound; for another shape, "
            "reshape() the executor or bind again"
        )


def _matched(
    bound: Mapping[str, Handle], given: Mapping[str, object], kind: str
) -> list[tuple[Array, Array]]:
    """Each given array after the bound one that it fits."""
    with unobserved():
        sources = {name: as_array(values) for name, values in given.items()}
        for name, source in sources.items():
            if name not in bound:
                raise ArgumentError(f"there is no {kind} {name!r}; there are {', '.join(bound)}")
            _require_shape(name, source, bound[name]._array)
    return [(bound[name]._array, source) for name, source in sources.items()]


def _copy_all(pairs: Sequence[tuple[Array, Array]]) -> None:
    with unobserved():
        for target, source in pairs:
            assign(target, source)
