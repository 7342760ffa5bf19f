"""What calling a `custom_op` does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opgraft._arrays.handle import Handle, wrap
from opgraft._core.array import Array, apply, device_of
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.op import Gradient
from opgraft._core.process.back_ends import back_ends
from opgraft._core.pullback import gradient_through
from opgraft._core.size import TracedSize
from opgraft._core.state import followed, is_traced, state
from opgraft._core.types import leaves
from opgraft._graft.python.decorated import host
from opgraft._graft.python.decorated.arguments import Arguments, filled, owners, separated
from opgraft._graft.python.decorated.declared import Declaration, Declared
from opgraft._graft.python.decorated.derived import Derived
from opgraft._graft.python.decorated.gradient import with_gradient
from opgraft._graft.python.decorated.kernel import Kernel, Results, result_dtypes
from opgraft._graft.python.decorated.signature import Companion, Parameters, evident_outputs
from opgraft._graft.python.user_code import noted
from opgraft._operators.table import Operator
from opgraft._ops.elementwise import astype, identity


class Definition:
    """A user's function, and all that has been declared about it or attached to it."""

    def __init__(
        self,
        name: str,
        function: Callable[..., object],
        *,
        is_numpy: bool,
        is_pure: bool,
        mutates: Sequence[str],
        outputs: object,
        **rules: object,
    ) -> None:
        self.name, self.function, self.is_numpy = name, function, is_numpy
        self.is_pure, self.mutates, self.parameters = is_pure, mutates, Parameters(function)
        if unknown := [each for each in mutates if each not in self.parameters.inputs]:
            raise ArgumentError(
                f"it mutates {unknown[0]!r}, which is not among its inputs: "
                f"{', '.join(self.parameters.inputs)}"
            )
        self._outputs = self._declaration("outputs", outputs)
        self._likely_count = evident_outputs(function, self.parameters.signature)
        self.declared = Declared(
            self._outputs and self._count,
            **{what: self._declaration(what, rule) for what, rule in rules.items()},
        )
        self._functions: dict[str, Callable[..., object]] = {}  # NumPy code, by the type of device.
        self._gradient: Gradient | None = None
        self.revise()

    def operator(self) -> Operator:
        """The entry for the table."""

        def function(*args: object, **kwargs: object) -> Array | tuple[Array, ...] | None:
            outputs = self(self.parameters.bind(args, kwargs))
            return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

        def outputs(arguments: Any) -> int | Sequence[str]:
            given = {name: value for name, value in arguments.items() if value is not None}
            return self._output_names(arguments | self.parameters.converted(given))

        function.__doc__ = self.function.__doc__
        vars(function)["__signature__"] = self.parameters.for_table()
        return Operator(self.name, function, outputs, mutates=self._mutated)

    def attach_gradient(self, gradient: Gradient) -> None:
        self._gradient = gradient
        self.revise()

    def attach_kernel(self, device_type: str, function: Callable[..., object]) -> None:
        self._functions[device_type] = function
        self.revise()

    def revise(self) -> None:
        """Make later calls, those of hybridized blocks too, see the definition as it is now."""
        self._kernels: dict[str, Kernel | None] = {}
        self._steering = with_gradient(self.name, self._gradient) if self._gradient else None

    def __call__(self, arguments: Arguments) -> list[Array]:
        if state.tracer is not None:
            kernels = self._kernels
            state.tracer.require(self, lambda: self._kernels is kernels)
        device = device_of(leaf for leaf in leaves(arguments) if type(leaf) is Array)
        if (kernel := self._kernel(device)) is not None:
            outputs = self._fused(arguments) or kernel(arguments, device, self._count(arguments))
        elif self._steering is None:
            outputs = self._in_ops(arguments)
        else:
            outputs = self._steered(arguments, device)
        self._likely_count = len(outputs)
        return outputs

    def _fused(self, arguments: Arguments) -> list[Array] | None:
        """The ops that a function of NumPy arrays comes to, if a graph can take them in."""
        if not is_traced() or self._gradient or self._functions or self.mutates:
            return None
        template, arrays = separated(arguments)
        is_sized = TracedSize in map(type, leaves(template))
        if is_sized or not arrays or any(x.stype != "default" for x in arrays):
            return None
        outputs = back_ends.numpy_code().fused(self._as_code(template), arrays)
        if outputs is not None:
            dtypes = result_dtypes(self.declared, arrays, outputs)
            outputs = list(map(astype, outputs, dtypes))
            self.declared.check(template, [x.data for x in arrays], [out.data for out in outputs])
        return outputs

    def _as_code(self, template: Arguments) -> Callable[[Sequence[object]], list[Any]]:
        return lambda given: host.listed(self._call(self.function, filled(template, given)))

    def _in_ops(self, arguments: Arguments) -> list[Array]:
        """Call the function on opgraft's arrays, each a private copy unless it is to be mutated."""
        template, arrays = separated(arguments)
        names = owners(template)
        given = [x if name in self.mutates else identity(x) for name, x in zip(names, arrays)]  # noqa: B905
        results = host.listed(
            self._call(self.function, filled(template, [wrap(x, True) for x in given]))
        )
        for name, array in zip(names, given, strict=True):
            if name not in self.mutates and array.buffer.version:
                raise ArgumentError(f"it wrote to {name}; copy() that, or declare mutates={name!r}")
        if strangers := [each for each in results if not isinstance(each, Handle)]:
            raise KindError(
                f"it must return opgraft arrays, not {type(strangers[0]).__name__}; a function "
                "of NumPy arrays needs @custom_op(numpy=True)"
            )
        outputs = [result._array for result in results]
        self.declared.check(template, [x.data for x in arrays], [out.data for out in outputs])
        return list(map(identity, outputs))  # As with any operator, each has memory of its own.

    def _steered(self, arguments: Arguments, device: Device) -> list[Array]:
        """`_in_ops`, with the attached gradient in place of that of the ops."""
        template, arrays = separated(arguments)
        inputs = [identity(array) for array in arrays]
        pairs = zip(owners(template), arrays, strict=True)
        given = [array if name in self.mutates else array.detached() for name, array in pairs]
        outputs = self._in_ops(filled(template, given))
        if state.recording and any(out.origin() for out in outputs):
            raise ArgumentError(
                "it uses an array that needs a gradient and is not among its arguments, which is "
                "all that its own gradient covers; pass that array in, or detach() it"
            )
        if not outputs:
            return outputs
        assert self._steering is not None
        attrs = {"arguments": template, "results": Results(len(outputs))}
        return apply(self._steering, [*inputs, *outputs], attrs, device)

    def _kernel(self, device: Device) -> Kernel | None:
        kind = device.device_type.partition("_")[0]  # Pinned memory is the CPU's.
        if kind not in self._kernels:
            for_host = self._functions.get("cpu", self.function) if self.is_numpy else None
            function = self._functions.get(kind, for_host)
            self._kernels[kind] = function and Kernel(
                self.name,
                functools.partial(self._call, function),
                self.declared,
                self._gradient or self._own_gradient(),
                self.mutates,
                self.is_pure,
                takes_cupy=kind == "gpu" and kind in self._functions,
            )
        return self._kernels[kind]

    def _own_gradient(self) -> Gradient:
        """The gradient of a kernel: that of the function in opgraft ops that it stands in for."""
        if self.is_numpy:
            return Derived(self.name, self._as_code)

        def in_ops(*arrays: Array, arguments: Arguments, results: Results) -> list[Array]:
            return self._in_ops(filled(arguments, map(identity, arrays)))

        return gradient_through(in_ops, self.name, takes_attrs=True)

    def _call(self, function: Callable[..., object], arguments: Arguments) -> object:
        with noted(self.name):
            return self.parameters.call(followed(function), arguments)

    def _declaration(self, what: str, rule: object) -> Declaration:
        """A constant, or a function of parameters by name, whose other names take the inputs."""
        if rule is None:
            return None
        if not callable(rule) or isinstance(rule, type):
            return lambda _arguments: rule
        companion = Companion(rule, list(self.parameters.signature.parameters))
        unnamed = [
            name for name in self.parameters.inputs if name not in companion.signature.parameters
        ]
        if len(companion.others) > len(unnamed):
            raise ArgumentError(
                f"its {what} takes {companion.others[-1].name!r}, which is not among its "
                f"parameters: {', '.join(self.parameters.signature.parameters)}"
            )

        def declaration(arguments: Arguments) -> object:
            with noted(self.name, f"the {what}"):
                return companion(arguments, [arguments[name] for name in unnamed])

        return declaration

    def _output_names(self, arguments: Arguments) -> int | Sequence[str]:
        """Undeclared, they are as many as the last call gave, or as the source shows."""
        if self._outputs is not None:
            return self._outputs(arguments)
        return 1 if self._likely_count is None else self._likely_count

    def _count(self, arguments: Arguments) -> int:
        names = self._output_names(arguments)
        return names if isinstance(names, int) else len(names)

    def _mutated(self, arguments: Mapping[str, object]) -> list[str]:
        return [name for name in self.mutates if arguments.get(name) is not None]
