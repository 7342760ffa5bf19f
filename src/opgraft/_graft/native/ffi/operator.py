"""A library's operator as an op.

The op takes the inputs and, if it is random, a key. It returns the outputs, the new contents of the
inputs that it mutates and, if it has one, its state.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from opgraft._arrays.likes import Raw
from opgraft._core.array import Array, apply, box, device_of
from opgraft._core.backward import conjugated
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, UnsupportedError, describe
from opgraft._core.namespace import is_on_gpu
from opgraft._core.op import Call, Gradient, Op, missing_gradient
from opgraft._core.state import state
from opgraft._core.storage import DENSE, any_storage, dense_only, stored_as
from opgraft._core.types import DYNAMIC, FLOAT32, OBJECT, DType, Shape, Tensor, TensorType, type_of
from opgraft._graft.mutation import write_back
from opgraft._graft.native.ffi import wire
from opgraft._graft.native.ffi.declaration import Declaration
from opgraft._graft.native.ffi.kernel import Kernel, Library, Mode
from opgraft._graft.native.ffi.wire import Phase
from opgraft._graft.native.protocol import numbered_inputs, quick_types
from opgraft._graft.python.function.call import filled_gradients
from opgraft._ops.random import new_key
from opgraft._ops.sparse.formats import typed

_REMEMBERED = 256
_DEVICES = {wire.CPU: "cpu", wire.CUDA: "cuda"}
_ON_CPU = Mode(wire.CPU, 0, False), Mode(wire.CPU, 0, True)


class HeaderOperator:
    def __init__(self, library: Library, declared: Declaration) -> None:
        self.name, self._library, self._declared = declared.name, library, declared
        self._calls: dict[str, HeaderCall] = {}

    def bind(self, attributes: Mapping[str, object]) -> HeaderCall:
        values = (
            self._declared.values(attributes) if attributes or self._declared.attributes else []
        )
        key = repr(values)  # Unlike `==`, it tells 0.0 from -0.0 and finds NaN again.
        if (call := self._calls.get(key)) is None:
            if len(self._calls) > _REMEMBERED:
                self._calls.clear()
            call = self._calls[key] = HeaderCall(self._library, self._declared, values)
        return call


class _Inferred(NamedTuple):
    outputs: list[TensorType]
    input_grads: tuple[str, ...]  # Storage types.
    output_grads: tuple[str, ...]


class HeaderCall(Gradient):
    """An operator with its attributes, and its gradient."""

    def __init__(self, library: Library, declared: Declaration, values: list[object]) -> None:
        self._library, self._declared, self._values = library, declared, values
        self.input_count = self.output_count = 0
        self.input_count, self.output_count = library.ask(self._preamble(Phase.COUNT))
        if self.input_count < 0 or self.output_count < 1:
            raise ArgumentError(
                f"it cannot have {self.input_count} inputs and {self.output_count} outputs"
            )
        self.input_names = declared.inputs or numbered_inputs(self.input_count)
        if strays := set(declared.mutated) - set(self.input_names):
            raise ArgumentError(f"it mutates {min(strays)}, which is no input")
        self.mutated = [self.input_names.index(each) for each in declared.mutated]
        self._is_random, self._is_stateful = (x in declared.flags for x in ("random", "stateful"))
        self._inferred = functools.lru_cache(_REMEMBERED)(self._ask_types)
        self._forward_kernel = functools.lru_cache(_REMEMBERED)(self._make_forward)
        self._backward_kernel = functools.lru_cache(_REMEMBERED)(self._make_backward)
        self._by_rank: dict[Hashable, _Inferred] = {}

        name, is_pure = declared.name, "pure" in declared.flags and not self._is_stateful
        common = dict[str, Any](multiple=True, effects=not is_pure, opaque="it is native code")
        gradient = self if declared.backward else missing_gradient(name, _NO_BACKWARD)
        self._op = Op(name, self._forward, self._infer, gradient, fixed_shapes=True, **common)
        self._op.sparse = any_storage if "sparse" in declared.flags else dense_only
        no_second = missing_gradient(f"The backward of {name}", _NO_SECOND_DERIVATIVE)
        self._backward_op = Op(
            f"{name}_backward", self._backward, self._infer_backward, no_second, **common
        )
        self._op.gpu_kernel, self._backward_op.gpu_kernel = self._forward, self._backward
        if is_pure:
            self._op.entry, self._backward_op.entry = self._forward_entry, self._backward_entry

    def input_shapes(self, known: Sequence[Shape | None]) -> Sequence[Shape | None]:
        types = [None if x is None or not is_static(*x) else TensorType(x, FLOAT32) for x in known]
        if None not in types:
            return known
        inputs = self._library.ask([*self._preamble(Phase.INFER), types])[0]
        found = [None if x is None or DYNAMIC in x.shape else x.shape for x in inputs]
        return [new if old is None else old for old, new in zip(known, found, strict=True)]

    def apply(self, arrays: Sequence[Array]) -> list[Array]:
        device, training = device_of(arrays), bool(state.training)
        mode = Mode(wire.CUDA, device.device_id, training) if device._is_gpu else _ON_CPU[training]
        operands = [*arrays, new_key()] if self._is_random else arrays
        results = apply(self._op, operands, {"mode": mode}, device)
        if self.mutated:
            write_back(arrays, self.mutated, results[self.output_count :])
        return results[: self.output_count]

    def _preamble(self, phase: Phase, mode: Mode = _ON_CPU[0]) -> list[object]:
        counts = self.input_count, self.output_count
        return [(phase, self._declared.number, *counts, *mode), self._values]

    def _kernel(
        self,
        phase: Phase,
        mode: Mode,
        given: Sequence[TensorType],
        results: Sequence[TensorType],
        wanted: Sequence[bool],
    ) -> Kernel:
        stage, name = phase.name.lower(), self._declared.name
        kernels = getattr(self._declared, stage)
        if mode.device not in kernels:
            others = " and ".join(_DEVICES.get(device, "?") for device in kernels)
            raise UnsupportedError(
                f"{name} has no {stage} kernel for the {_DEVICES[mode.device]} device, only for "
                f"{others}; move its inputs, or add one"
            )
        preamble, calls = self._preamble(phase, mode), kernels[mode.device]
        return Kernel(self._library, name, preamble, mode, given, results, wanted, calls)

    def _keyed(self, data: Sequence[Any]) -> Sequence[Any]:
        """The operands, with any key where the library reads it: on the host."""
        return (*data[:-1], data[-1].get()) if self._is_random and is_on_gpu(data[-1]) else data

    # Forward.

    def _ask_types(self, *inputs: TensorType) -> _Inferred:
        _, outputs, *codes = self._library.ask([*self._preamble(Phase.INFER), list(inputs)])
        for kind in outputs:
            if any(length is not DYNAMIC and length < 0 for length in kind.shape):
                raise ArgumentError(f"its infer() gave an output the type {describe(kind)}")
            typed(*kind)
        grads = (tuple(wire.STYPES[code] for code in each) for each in codes)
        inferred = self._by_rank[_ranks(inputs)] = _Inferred(outputs, *grads)
        return inferred

    def _result_types(self, operands: Sequence[TensorType]) -> list[TensorType]:
        outputs = self._inferred(*operands[: self.input_count]).outputs
        return [*outputs, *(operands[position] for position in self.mutated)]

    def _infer(self, *operands: TensorType, mode: Mode) -> list[TensorType]:
        if not all(is_static(*each.shape) for each in operands):
            return NotImplemented
        return [*self._result_types(operands), *[TensorType((), OBJECT)] * self._is_stateful]

    def _make_forward(self, mode: Mode, *types: tuple[Shape, DType, str]) -> Kernel:
        given = [TensorType(*each) for each in types]
        results = self._result_types(given)
        return self._kernel(Phase.FORWARD, mode, given, results, [True] * len(results))

    def _forward(self, *data: Raw, mode: Mode) -> list[Raw]:
        results, kept = self._forward_kernel(mode, *quick_types(data))(self._keyed(data))
        return [*results, box(kept)] if self._is_stateful else results

    def _forward_entry(self, *types: TensorType, mode: Mode) -> tuple[int, bytes] | None:
        return self._forward_kernel(mode, *types).entry()

    # Backward. Its operands are the inputs, the outputs, their gradients, the key and the state.

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        inputs, key = call.inputs[: self.input_count], call.inputs[self.input_count :]
        outputs, wanted = call.outputs[: self.output_count], call.wanted[: self.input_count]
        if not any(wanted):
            return [None] * len(call.inputs)
        if self._op.sparse is dense_only:
            inputs = [stored_as(x, DENSE) for x in inputs]
        inferred = self._inferred_for(list(map(type_of, inputs)))
        heads = map(conjugated, filled_gradients(grads, outputs, outputs[0]))
        results = self._backward_op(
            *(*inputs, *outputs, *map(stored_as, heads, inferred.output_grads), *key),
            *(call.outputs[-1:] if self._is_stateful else ()),
            mode=call.attrs["mode"],
            wanted=tuple([bool(each) for each in wanted]),
            stypes=inferred.input_grads,
        )
        supply = map(conjugated, results)
        return [next(supply) if each else None for each in wanted] + [None] * len(key)

    def _inferred_for(self, types: Sequence[TensorType]) -> _Inferred:
        """The library cannot be asked about variable lengths, but it was when forward ran."""
        if all(is_static(*each.shape) for each in types):
            return self._inferred(*types)
        return self._by_rank[_ranks(types)]

    def _infer_backward(
        self, *operands: TensorType, mode: Mode, wanted: Sequence[bool], stypes: Sequence[str]
    ) -> list[TensorType]:
        inputs = zip(operands, stypes, wanted, strict=False)
        return [typed(x.shape, x.dtype, stype) for x, stype, is_wanted in inputs if is_wanted]

    def _make_backward(
        self,
        mode: Mode,
        wanted: Sequence[bool],
        stypes: Sequence[str],
        *types: tuple[Shape, DType, str],
    ) -> Kernel:
        given = [TensorType(*each) for each in types]
        results = [typed(x.shape, x.dtype, stype) for x, stype in zip(given, stypes, strict=False)]
        return self._kernel(Phase.BACKWARD, mode, given, results, wanted)

    def _backward(
        self, *data: Any, mode: Mode, wanted: Sequence[bool], stypes: Sequence[str]
    ) -> list[Raw]:
        data, kept = (data[:-1], data[-1].item()) if self._is_stateful else (data, None)
        kernel = self._backward_kernel(mode, wanted, stypes, *quick_types(data))
        return kernel(self._keyed(data), kept)[0]

    def _backward_entry(
        self, *types: TensorType, mode: Mode, wanted: Sequence[bool], stypes: Sequence[str]
    ) -> tuple[int, bytes] | None:
        return self._backward_kernel(mode, wanted, stypes, *types).entry()


_NO_BACKWARD = "Declare one with backward(), or call .detach() on its inputs."
_NO_SECOND_DERIVATIVE = "A native operator gives first derivatives only."


def _ranks(types: Sequence[TensorType]) -> Hashable:
    return tuple((each.ndim, each.dtype, each.stype) for each in types)
