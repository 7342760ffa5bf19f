"""The functions for the rows of the `table` whose nodes are only read.

As in `irregular`, a reader takes a node's inputs and attributes and gives those of our operator. It
passes on the attributes that it does not know, so that the operator refuses them.
"""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._export.mxnet.wording import Operands, Spelled, Values, loose, texts
from opgraft._formats.files import FormatError
from opgraft._symbol.composition import Port

Inputs = Sequence[Port]
_BATCH_FIRST = -2  # A size that starts so lists the axes that come before the parameters' own.


def _operands(inputs: Inputs, *numbers: object) -> list[object]:
    """The numbers, with the inputs in the places of those that are None."""
    if len(inputs) != numbers.count(None):
        raise FormatError(f"it takes {numbers.count(None)} inputs, not {len(inputs)}")
    supply = iter(inputs)
    return [next(supply) if number is None else number for number in numbers]


def _positions(attrs: Values) -> object:
    """Takes out the position or the slice that the attributes give, if any."""
    position, bounds = attrs.pop("int_ind", None), ("start", "stop", "step")
    part = slice(*(attrs.pop(name, None) for name in bounds))
    return position if part.step is None else part


def delete(inputs: Inputs, /, **attrs: object) -> Operands:
    return _operands(inputs, None, _positions(attrs)), attrs


def insert(inputs: Inputs, /, val: float | None = None, **attrs: object) -> Operands:
    array, values, positions = _operands(inputs, None, val, _positions(attrs))
    return [array, positions, values], attrs


def ediff1d(inputs: Inputs, /, **attrs: object) -> Operands:
    ends = {end: attrs.pop(f"to_{end}_scalar", None) for end in ("begin", "end")}
    given = [end for end in ends if attrs.pop(f"to_{end}_arr_given", False)]
    array, *arrays = _operands(inputs, None, *[None] * len(given))
    ends.update(zip(given, arrays, strict=True))
    return [array, ends["end"], ends["begin"]], attrs


def interp(
    inputs: Inputs, /, x_scalar: float = 0, x_is_scalar: bool = False, **attrs: object
) -> Operands:
    xp, fp, x = _operands(inputs, None, None, float(x_scalar) if x_is_scalar else None)
    return [x, xp, fp], attrs


def integer_operand(inputs: Inputs, /, scalar: float = 1, **attrs: object) -> Operands:
    attrs.pop("is_int", None)
    return _operands(inputs, None, int(scalar)), attrs


def tril_indices(inputs: Inputs, /, **attrs: object) -> Operands:
    return _operands(inputs, attrs.pop("n")), attrs


def cholesky(inputs: Inputs, /, lower: bool = True, **attrs: object) -> Operands:
    return inputs, attrs if lower else {**attrs, "upper": True}


def lstsq(
    inputs: Inputs, /, rcond: float = -1, new_default: bool = False, **attrs: object
) -> Operands:
    return inputs, attrs if new_default else {**attrs, "rcond": rcond}


def svd(inputs: Inputs, /, **attrs: object) -> Operands:
    return inputs, {**attrs, "full_matrices": False}


def tensorsolve(
    inputs: Inputs, /, a_axes: Sequence[int] | None = None, **attrs: object
) -> Operands:
    return inputs, {**attrs, "axes": a_axes} if a_axes else attrs


def resize(inputs: Inputs, /, **attrs: object) -> Operands:
    size = attrs.pop("w"), attrs.pop("h")
    return inputs, {**attrs, "size": size}


def draws(inputs: Inputs, /, **attrs: object) -> Operands:
    """A parameter that is None is among the inputs."""
    return inputs, {name: value for name, value in attrs.items() if value is not None}


def bernoulli(inputs: Inputs, /, is_logit: bool = False, **attrs: object) -> Operands:
    return [None, *inputs] if is_logit and inputs else inputs, draws(inputs, **attrs)[1]


def batched(node: Spelled) -> Spelled:
    """MXNet 2.0 has no nodes of their own for `uniform_n` and `normal_n`."""
    size = loose(node.attrs.get("size", "None"))
    if not isinstance(size, list | tuple) or tuple(size[:1]) != (_BATCH_FIRST,):
        return node
    return Spelled(f"{node.op}_n", node.inputs, node.attrs | texts({"size": tuple(size[1:])}))


def counted(node: Spelled) -> Spelled:
    """MXNet 2.0 gave the name of the draws of classes to their counts, which have two inputs."""
    return node._replace(op="_sample_counts") if len(node.inputs) == 2 else node
