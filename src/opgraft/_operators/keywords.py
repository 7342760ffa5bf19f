"""The keywords by which MXNet lets leading arguments be passed."""

from __future__ import annotations

from collections.abc import Sequence

# MXNet's names for the leading parameters of some functions, in any namespace.
_LEADING = {
    "a": "diagonal matrix_transpose svdvals trace",
    "a b": "batch_dot cross matmul outer tensordot vecdot",
    "array": "diag diagflat",
    "arrays": "dstack hstack row_stack vstack",
    "base exp": "pow power",
    "data": "one_hot",
    "left right": "hypot maximum minimum",
    "lhs other": "broadcast_like",
    "M": "matrix_rank",
    "obj": "asarray",
    "seq": "concat concatenate",
    "x": "around constraint_check fully_connected pad ravel round round_",
    "x gamma beta running_mean running_var": "batch_norm",
}
LEADING = {name: keys.split() for keys, names in _LEADING.items() for name in names.split()}


def by_position(
    names: Sequence[str], args: Sequence[object], kwargs: dict[str, object]
) -> Sequence[object]:
    """`args`, followed by the keywords that continue them in `names`, which leave `kwargs`."""
    while len(args) < len(names) and names[len(args)] in kwargs:
        args = (*args, kwargs.pop(names[len(args)]))
    return args
