"""What several operators declare alike about their inputs."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._core.types import Shape
from opgraft._operators.table import Arguments


def one_shape(arguments: Arguments) -> dict[str, Shape]:
    """A `refine` for inputs that all have the same shape."""
    known = [x.shape for x in arguments.values() if hasattr(x, "shape")]
    return dict.fromkeys(arguments, known[0]) if known else {}


def named_operands(
    args: Sequence[object], kwargs: dict[str, object]
) -> tuple[Sequence[object], dict[str, object]]:
    """A `restate` for `*inputs` that may be named: `data` and then any other, or `arg0` and on."""
    names = [k for k, x in kwargs.items() if isinstance(x, Handle | Symbolic) and k != "out"]
    names.sort(key=lambda name: (name != "data", len(name), name))
    others = {name: value for name, value in kwargs.items() if name not in names}
    return [*args, *(kwargs[name] for name in names)], others


def always(_arguments: Arguments) -> bool:
    return True
