"""`check_op`: everything that can be asked of an operator without knowing what it computes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy

from opgraft import autograd
from opgraft._core.array import Array
from opgraft._core.dim import may_equal
from opgraft._core.errors import MissingGradientError, describe
from opgraft._core.process import settings
from opgraft._core.state import changed, unobserved
from opgraft._core.types import DType
from opgraft._graph.capture import Capture
from opgraft._graph.ir import Value
from opgraft._interface.base_array import BaseArray
from opgraft._transforms.hybrid import Hybrid
from opgraft.test_utils._environment import environment
from opgraft.test_utils._slopes import disagreement
from opgraft.test_utils._trial import Input, Trial, repeatable, trials

Function = Callable[..., list[Any]]
# By the bytes in a real number: how far two ways to compute one thing may differ.
_ROUNDING = {2: 2e-2, 4: 2e-4, 8: 1e-8}
_SLOPE_SLACK = {2: 1e-1, 4: 5e-3, 8: 1e-5}


def check_op(
    op: str | Callable[..., object],
    *samples: object,
    grad: bool | Collection[int] | None = None,
    mutates: Collection[int] = (),
    rtol: float | None = None,
    atol: float | None = None,
    **options: object,
) -> None:
    """Raise an `AssertionError` that says what is wrong with `op`, if the samples show anything.

    `op` is an operator, the name of one, or any function of arrays. A sample is a tuple of
    arguments, which may end in a dict of keywords; `options` go to every call. Bare arrays are one
    sample each if `op` takes one input, and otherwise one sample together.

    Gradients are checked if there are any. `grad=True` insists on them, False skips them, and
    positions limit them to those arrays. `mutates` gives the positions of further arrays that `op`
    may write to. `rtol` and `atol` replace the tolerances that go with the dtype.
    """
    for trial in trials(op, samples, options):
        checker = _Checker(trial, grad, set(mutates), rtol, atol)
        try:
            with unobserved(), numpy.errstate(all="ignore"):
                checker.check()
        except _Fault as fault:
            raise AssertionError(f"{trial}: {fault}") from None
        except Exception as error:
            raise AssertionError(f"{trial} raised {type(error).__name__}: {error}") from error


class _Fault(Exception):
    """What is wrong with the operator."""


def _audit(value: Value, array: Array) -> None:
    """Compare a real result with the type that the op's rule gives."""
    kinds = [(x.ndim, x.dtype, x.stype) for x in (value, array)]
    if kinds[0] != kinds[1] or not all(map(may_equal, value.shape, array.actual_shape)):
        raise _Fault(
            f"the result of {value.node.op} is declared as {describe(value)} and is "
            f"{describe(array.data)}"
        )


class _Outcome(NamedTuple):
    outputs: list[Input]
    after: list[Input]  # The inputs, once the call is over.
    grads: dict[int, Input]

    def named(self) -> dict[str, Input]:
        return (
            {f"output {i}": x for i, x in enumerate(self.outputs)}
            | {f"what is left in input {i}": x for i, x in enumerate(self.after)}
            | {f"the gradient of input {i}": x for i, x in self.grads.items()}
        )


class _Checker:
    def __init__(
        self, trial: Trial, grad: Any, writable: set[int], rtol: float | None, atol: float | None
    ) -> None:
        self.trial, self.inputs, self.grad = trial, trial.inputs, grad
        self.writable, self.rtol, self.atol = writable, rtol, atol

    def check(self) -> None:
        self._declarations()
        self._compare(self._run(self.trial), self._run(self.trial), "between two equal calls")
        requests = dict.fromkeys(self._differentiable(), "write")
        try:
            written = self._run(self.trial, requests=requests)
        except MissingGradientError:
            if self.grad:
                raise
            requests = {}
        if requests:
            self._finite_differences(written, requests)
            self._requests(written, requests)
        self._hybridized({})
        if requests:
            self._hybridized(requests)

    def _differentiable(self) -> list[int]:
        chosen = range(len(self.inputs)) if self.grad in (None, True) else self.grad or ()
        return [i for i in chosen if self.inputs[i].is_inexact and i not in self.writable]

    def _declarations(self) -> None:
        arrays, capture = [each.array() for each in self.inputs], Capture(on_result=_audit)
        self.writable |= self.trial.declared_writes(arrays)
        with changed(tracer=capture):
            results = repeatable(self.trial, *arrays)
        if (count := self.trial.declared_outputs(arrays)) not in (None, len(results)):
            raise _Fault(f"it declares {count} outputs and returns {len(results)}")
        # A function may wrap an opaque operator, which hands back what it has declared to write.
        for position, array in enumerate(x._array for x in arrays):
            if array in capture.updates and capture.value(array).node.op.opaque:
                self.writable.add(position)

    def _finite_differences(self, written: _Outcome, requests: dict[int, str]) -> None:
        inputs = [x.holding(_widened(x.values)) for x in self.inputs]
        try:
            precise = self._run(self.trial, inputs, requests)
        except Exception:  # Not every operator takes double precision.
            inputs, precise = self.inputs, written
        # A random operator draws other numbers in another precision.
        is_same_function = all(map(_agree, written.outputs, precise.outputs))
        for position, grad in precise.grads.items():
            given, of_loss = inputs[position], [x for x in precise.outputs if x.is_inexact]
            precision = min((x.values.real.dtype for x in (given, *of_loss)), key=_width)
            slack = _SLOPE_SLACK[_width(precision)] if self.rtol is None else self.rtol
            loss = functools.partial(self._loss, inputs, position, precise.outputs)
            movable = (given.values != 0) | (given.stype == "default")
            if where := disagreement(loss, given.values, grad.values, movable, precision, slack):
                raise _Fault(f"the gradient of input {position} is wrong: {where}")
            if is_same_function and not _agree(written.grads[position], grad):
                raise _Fault(f"the gradient of input {position} is right only in float64")

    def _loss(
        self, inputs: list[Input], position: int, usual: list[Input], values: numpy.ndarray
    ) -> float:
        """The sum whose gradient `_run` takes, with other values for one input."""
        moved = [x.holding(values) if i == position else x for i, x in enumerate(inputs)]
        with autograd.train_mode():
            results = repeatable(self.trial, *(x.array() for x in moved))
        if [x.shape for x in results] != [x.values.shape for x in usual]:
            return numpy.nan
        pairs = ((_head(i, x), x.asnumpy()) for i, x in enumerate(results) if usual[i].is_inexact)
        return sum(float(numpy.vdot(_widened(head), out).real) for head, out in pairs)

    def _requests(self, written: _Outcome, requests: dict[int, str]) -> None:
        """`_run` fills the gradients with ones first, which only "write" may lose."""
        added = self._run(self.trial, requests=dict.fromkeys(requests, "add"), passes=2)
        for position, grad in written.grads.items():
            name, total = f"the gradient of input {position}", added.grads[position]
            expected = total.holding((1 + 2 * grad.values).astype(grad.values.dtype))
            self._require_close(total, expected, name, "from the sum of two passes, under 'add'")
            if len(requests) > 1:
                alone = dict.fromkeys(requests, "null") | {position: "write"}
                found = self._run(self.trial, requests=alone).grads[position]
                self._require_close(found, grad, name, "when the other requests are 'null'")

    def _hybridized(self, requests: dict[int, str]) -> None:
        """The replays get other values too, which shows anything that the trace has frozen."""
        block = Hybrid(str(self.trial))

        def hybridized(*arrays: BaseArray) -> list[BaseArray]:
            return block(self.trial, arrays, {})

        others = [x.holding(x.values * 0.875) if x.is_inexact else x for x in self.inputs]
        cases = [(self.inputs, self._run(self.trial, requests=requests))]
        try:
            cases.append((others, self._run(self.trial, others, requests)))
        except Exception:  # They may lie outside the operator's domain.
            cases *= 2
        tiers = ["never"] if settings.jit_mode() == "never" else ["never", "always"]
        for tier in tiers:
            for inputs, eager in cases:
                with environment("OPGRAFT_JIT", tier):
                    found = self._run(hybridized, inputs, requests)
                self._compare(found, eager, "between hybridized and eager calls")

    def _run(
        self,
        function: Function,
        inputs: Sequence[Input] | None = None,
        requests: dict[int, str] | None = None,
        passes: int = 1,
    ) -> _Outcome:
        """Call `function` on fresh arrays; with `requests`, backward too."""
        inputs, requests = inputs or self.inputs, requests or {}
        arrays = [each.array() for each in inputs]
        grads = {i: Input(numpy.ones_like(inputs[i].values)).array() for i in requests}
        for position, request in requests.items():
            autograd.mark_variables(arrays[position], grads[position], request)
        for _ in range(passes):
            arrays = [inputs[i].array() if i in self.writable else x for i, x in enumerate(arrays)]
            with changed(recording=bool(requests), training=bool(requests)):
                results = repeatable(function, *arrays)
            outputs = [Input.of(result) for result in results]
            _backward(results, [arrays[i] for i, request in requests.items() if request != "null"])
        after = [Input.of(array) for array in arrays]
        for position, (old, new) in enumerate(zip(inputs, after, strict=True)):
            if position not in self.writable and old.values.tobytes() != new.values.tobytes():
                raise _Fault(f"it mutates input {position} and does not declare that")
        return _Outcome(outputs, after, {i: Input.of(grad) for i, grad in grads.items()})

    def _compare(self, found: _Outcome, expected: _Outcome, when: str) -> None:
        if len(found.outputs) != len(expected.outputs):
            raise _Fault(f"the number of outputs differs {when}")
        for (name, one), other in zip(found.named().items(), expected.named().values()):  # noqa: B905
            self._require_close(one, other, name, when)

    def _require_close(self, found: Input, expected: Input, name: str, when: str) -> None:
        a, b = found.values, expected.values
        if (a.shape, a.dtype, found.stype) != (b.shape, b.dtype, expected.stype):
            kinds = " and ".join(describe(x.array()) for x in (found, expected))
            raise _Fault(f"the type of {name} differs {when}: {kinds}")
        is_close = a == b
        if expected.is_inexact:
            rtol = _ROUNDING[_width(b.real.dtype)] if self.rtol is None else self.rtol
            atol = rtol * abs(b[numpy.isfinite(b)]).max(initial=0.1)
            is_close = numpy.isclose(a, b, rtol, atol if self.atol is None else self.atol, True)
        if not is_close.all():
            place = tuple(numpy.argwhere(~is_close)[0].tolist())
            raise _Fault(f"{name} differs {when}: at {list(place)}, {a[place]} and {b[place]}")


def _backward(results: Sequence[BaseArray], variables: Sequence[BaseArray]) -> None:
    """Differentiate a weighted sum of `results`. A variable that it misses gets zeros."""
    heads = {
        i: x
        for i, x in enumerate(results)
        if x._array.dtype.kind in "fc" and x._array.origin() is not None
    }
    weights = [_head(i, x) for i, x in heads.items()]
    weights += [numpy.zeros(x.shape, x.dtype) for x in variables]
    if variables:
        autograd.backward([*heads.values(), *variables], weights)


def _head(position: int, output: BaseArray) -> Any:
    """An output's weights in the sum, the same on every call."""
    generator = numpy.random.default_rng(position)
    signs = generator.choice([-1, 1], output.shape)
    return numpy.asarray(signs * generator.uniform(0.5, 1.5, output.shape), output.dtype)


def _widened(values: numpy.ndarray) -> numpy.ndarray:
    is_inexact = values.dtype.kind in "fc"
    return values.astype(numpy.promote_types(values.dtype, "float64")) if is_inexact else values


def _agree(narrow: Input, wide: Input) -> bool:
    """Whether a result is that in double precision, but for rounding."""
    a, b = narrow.values, wide.values
    if a.shape != b.shape or not narrow.is_inexact:
        return numpy.array_equal(a, b)
    gap = 10 * _SLOPE_SLACK[_width(a.real.dtype)] * float(abs(a[numpy.isfinite(a)]).max(initial=0))
    return numpy.allclose(a, b, 0, gap + float(numpy.finfo(a.dtype).eps) * 100, equal_nan=True)


def _width(dtype: DType) -> int:
    return min(dtype.itemsize, 8)
