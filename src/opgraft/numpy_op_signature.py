"""Finding the public function of an operator from its name in MXNet."""

from __future__ import annotations

from collections.abc import Callable

from opgraft import numpy, numpy_extension
from opgraft._core.errors import ArgumentError

__all__: list[str] = []

_MODULES = {
    "_np_random_": numpy.random,
    "_np_linalg_": numpy.linalg,
    "_np_": numpy,
    "_npx_image_": numpy_extension.image,
    "_npx_": numpy_extension,
}


def _get_builtin_op(op_name: str) -> Callable[..., object] | None:
    """`np.sum` for "_np_sum", and `npx.relu` for "_npx_relu". None for any other prefix."""
    for prefix, module in _MODULES.items():
        if op_name.startswith(prefix):
            if not hasattr(module, op_name.removeprefix(prefix)):
                raise ArgumentError(f"{module.__name__} has no function for {op_name}")
            return getattr(module, op_name.removeprefix(prefix))
    return None
