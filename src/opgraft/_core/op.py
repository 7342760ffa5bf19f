"""The one kind of operator."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, Final, NamedTuple, TypeVar

from opgraft._core.errors import MissingGradientError
from opgraft._core.types import Attrs, Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


class _Zero(Enum):
    ZERO = 0


ZERO: Final = _Zero.ZERO
"""A gradient that is zero by definition. It resets `x.grad`; None, for unreached, does not."""

Rule = Callable[..., Tensor] | _Zero | None


@dataclass(eq=False, slots=True)
class Call:
    """One application of an op, as its gradient sees it.

    An input or output that the gradient did not ask to save has only `shape`, `ndim` and `dtype`.
    """

    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attrs: Attrs
    wanted: Sequence[Any]  # True for each input whose gradient is needed.


class Reach(NamedTuple):
    """How far a walk goes in an op that stands for several. It spoils the outputs not listed."""

    passed: frozenset[int]  # The outputs that it goes through.
    spared: frozenset[int]  # Those that it has nothing to do with.


class Gradient:
    """How an op turns the gradients of its outputs into those of its inputs.

    Give it a function to be its `pull`, or override that in a subclass.
    """

    feeders: frozenset[int] = frozenset()  # The outputs that other outputs are computed from.
    # It has one output but for what it saves, and its gradients need no fitting.
    is_whole_model = False

    def __init__(self, pull: Callable[[Sequence[Tensor], Call], Sequence[Tensor]]) -> None:
        vars(self)["pull"] = pull

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        """One gradient for each input. That of an unused output is None.

        Each may be None, `ZERO`, or still broadcast and of another dtype; the reverse walk fits it.
        """
        raise NotImplementedError

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        """Whether the values of an input, or with -1 of the outputs, are needed."""
        return True

    def passes(self, position: int) -> bool:
        """False if the gradient of an input is zero whatever the values."""
        return self is not ZERO_GRADIENT

    def given(self, grads: Sequence[Tensor]) -> Sequence[Tensor]:
        """The output gradients as `pull` takes them: a zero one is as good as unused."""
        return [None if grad is ZERO else grad for grad in grads]

    def of_zero(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        """The result when every output gradient is `ZERO` or None."""
        return [ZERO] * len(call.inputs)

    def totals(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        """The output gradients, with what reaches each of the `feeders` through other outputs."""
        return grads

    def reach(self, grads: Sequence[Tensor]) -> Reach | None:
        """What pulling these gradients does to each output, unless it uses them all up."""
        return None


class ShapesOnly(Gradient):
    """The gradient of a linear op, which needs no values."""

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return False


class Rules(Gradient):
    """One rule per input, `rule(g, out, *inputs, **attrs)`, for an op with one output.

    A rule declares what it saves by its parameter names: an underscore marks an operand whose
    values it does not read.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        super().__init__({1: self._apply_one, 2: self._apply_two}.get(len(rules), self._apply))
        self.rules = rules
        self._functions = [rule if callable(rule) else _always(rule) for rule in rules]
        self.reads = [self._reads(rule) if callable(rule) else set() for rule in rules]

    def _reads(self, rule: Callable[..., Tensor]) -> set[int]:
        code = inspect.unwrap(rule).__code__
        names = code.co_varnames[1 : code.co_argcount]
        return {position for position, name in enumerate(names, -1) if not name.startswith("_")}

    def _apply(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        operands, attrs = (grads[0], call.outputs[0], *call.inputs), call.attrs
        pairs = zip(self._functions, call.wanted)  # noqa: B905
        return [rule(*operands, **attrs) if is_wanted else None for rule, is_wanted in pairs]

    # Eager code spends much of its backward here, so the usual cases are written out.

    def _apply_one(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        if call.attrs or len(call.inputs) != 1 or not call.wanted[0]:
            return self._apply(grads, call)
        return (self._functions[0](grads[0], call.outputs[0], call.inputs[0]),)

    def _apply_two(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        if call.attrs or len(call.inputs) != 2:
            return self._apply(grads, call)
        (g,), (out,), (x, y), (to_x, to_y) = grads, call.outputs, call.inputs, self._functions
        wants_x, wants_y = call.wanted
        return to_x(g, out, x, y) if wants_x else None, to_y(g, out, x, y) if wants_y else None

    def of_zero(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        return [None if rule is None else ZERO for rule in self.rules]

    def passes(self, position: int) -> bool:
        return callable(self.rules[min(position, len(self.rules) - 1)])

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return any(want and position in reads for want, reads in zip(wanted, self.reads))  # noqa: B905


def _always(result: _Zero | None) -> Callable[..., Tensor]:
    return lambda *_operands, **_attrs: result


def missing_gradient(name: str, advice: str) -> Gradient:
    """The gradient of an op that has none: it raises when `backward` gets there."""

    def refuse(_grads: Sequence[Tensor], _call: Call) -> Sequence[Tensor]:
        raise MissingGradientError(f"{name} has no gradient. {advice}")

    return ShapesOnly(refuse)


ZERO_GRADIENT: Final = ShapesOnly(lambda _grads, call: [ZERO] * len(call.inputs))
_ADVICE = "Call .detach() on its inputs if none is wanted, or wrap it in an autograd.Function."

BUILT_IN: dict[str, Op] = {}


@dataclass(eq=False, repr=False)
class Op:
    """An operator: built in, NumPy's, the user's, or a whole graph.

    Calling it does what its operands call for. On raw data it runs the kernel, on an `Array` it
    also records and traces, and on a graph value it adds a node. Operands are positional and
    attributes are keywords. A Python scalar operand takes the dtype of the array beside it.
    """

    name: str
    # Computes the result from raw data, which it must not change but may return a view of.
    kernel: Callable[..., Any]
    # The result's `TensorType` from the operands'. NotImplemented: only running it can tell.
    infer: Callable[..., Any] | None = None
    gradient: Gradient = None  # type: ignore[assignment]
    # The same result from simpler ops, for the compiler; it may return NotImplemented.
    decompose: Callable[..., Any] | None = None
    # `in_place(x, *others, **attrs)` leaves `kernel(x, *others, **attrs)` in `x`.
    in_place: Callable[..., Any] | None = None
    # For an op that can give a view: the kernel that does, if `kernel` itself may not.
    view: Callable[..., Any] | None = None
    # `put_back(x, part, *others, **attrs)` is `x` with `part` where this op's view of it lies.
    put_back: Callable[..., Any] | None = None
    # `batch(op, *operands, **attrs)` applies it to many examples; see `_ops/batching.py`.
    batch: Callable[..., Any] | None = None
    # The variant to run when recorded, given which operands want a gradient. It may have further
    # outputs, for its own gradient's use.
    for_recording: Callable[[Sequence[Any]], Op] | None = None
    # Picks a `SparseKernel`, or None, from the types of operands of which some are sparse.
    sparse: Callable[..., Any] | None = None
    # `kernel` for CuPy's arrays. Without one, or if it returns NotImplemented, operands on a GPU
    # are copied to the host, with a warning.
    gpu_kernel: Callable[..., Any] | None = None
    takes_device_data: bool = False  # `kernel` only applies other ops, so it serves any device.
    multiple: bool = False  # The result is a sequence of arrays.
    effects: bool = False  # It keeps program order, and is never merged or dropped.
    fails_on: str = ""  # It raises for some values of operands whose dtypes are of these kinds.
    opaque: str = ""  # Why the compiler cannot look inside, if it cannot.
    # Each element of the result depends only on the same element of the broadcast operands.
    elementwise: bool = False
    # Without a type rule: the result's shapes follow from the operands' shapes, not their values.
    fixed_shapes: bool = False
    keeps_types: bool = False  # Though opaque, its kernel checks its results against `infer`.
    # Native code that a compiled region can call. From static dense operand types and attributes
    # it gives `(address, descriptor)`, or None to stay in Python. The address is of a C function
    # `int32_t f(void** data, const int64_t* descriptor, int64_t begin, int64_t end)`, where `data`
    # points to the inputs and then the uninitialised outputs. It runs on any thread, without the
    # GIL, and returns non-zero to have `kernel` run instead and raise.
    entry: Callable[..., tuple[int, bytes] | None] | None = None
    # Native code with effects, which no region may run again. From a node it gives what makes one
    # step of neighbours that give the same, and its own item for that; or None.
    in_series: Callable[[Any], tuple[Callable[..., Any], Any] | None] | None = None
    # Example calls, for the operator tests. An operand is a scalar or draws an array.
    samples: list[tuple[Sequence[Any], Attrs]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.gradient = self.gradient or missing_gradient(self.name, _ADVICE)

    def __call__(self, *operands: Tensor, **attrs: Any) -> Tensor:
        leader = None
        for operand in operands:
            if isinstance(operand, Operand) and (leader is None or operand.rank > leader.rank):
                leader = operand
        if leader is None:
            return self.kernel(*operands, **attrs)
        return leader.apply(self, operands, attrs)

    def beside(self, other: Tensor, /, **attrs: Any) -> Tensor:
        """Apply an op that has no operands, making the kind of tensor that `other` is."""
        return other.apply(self, (), attrs) if isinstance(other, Operand) else self(**attrs)

    def derive(self, *rules: Rule) -> None:
        """Give this op a gradient rule for each input; see `Rules`."""
        self.gradient = Rules(rules)

    def sample(self, *operands: Any, **attrs: Any) -> None:
        self.samples.append((operands, attrs))

    def infers(self, function: Function) -> Function:
        self.infer = function
        return function

    def decomposes(self, function: Function) -> Function:
        self.decompose = function
        return function

    def updates(self, function: Function) -> Function:
        self.in_place = function
        return function

    def __repr__(self) -> str:
        return self.name


def built_in(name: str, kernel: Callable[..., Any], **fields: Any) -> Op:
    """Define an op and enter it in the table. Unless it says otherwise, its kernel serves GPUs."""
    assert name not in BUILT_IN, f"{name} is defined twice"
    BUILT_IN[name] = Op(name, kernel, **{"gpu_kernel": kernel, **fields})
    return BUILT_IN[name]


def primitive(**fields: Any) -> Callable[[Callable[..., Any]], Op]:
    """Define a built-in op by its NumPy kernel."""
    return lambda kernel: built_in(kernel.__name__.rstrip("_"), kernel, **fields)


def composite(**fields: Any) -> Callable[[Callable[..., Any]], Op]:
    """Define a built-in op by other ops, which are its kernel, type rule and decomposition.

    It is worth being an op, rather than a plain function, when it has a better gradient than
    its parts would give.
    """
    return lambda body: primitive(decompose=body, takes_device_data=True, **fields)(body)


def _forward(name: str) -> Callable[..., Tensor]:
    return lambda self, *others: BUILT_IN[name](self, *others)


def _reflected(name: str) -> Callable[..., Tensor]:
    return lambda self, other: BUILT_IN[name](other, self)


class Operand:
    """A tensor that decides how ops apply to it. Among mixed operands the highest rank does."""

    __slots__ = ()
    __array_ufunc__ = None  # Makes `ndarray * operand` defer to the operand.
    rank: ClassVar[int]

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        raise NotImplementedError

    # `==` stays identity, so that operands can be dictionary keys.
    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _forward("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _reflected("divide")
    __pow__, __rpow__ = _forward("power"), _reflected("power")
    __and__, __rand__ = _forward("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _forward("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _forward("bitwise_xor"), _reflected("bitwise_xor")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __neg__, __invert__ = _forward("negative"), _forward("invert")
    __rshift__ = _forward("right_shift")
