"""Splitting batches over devices, clipping gradients, and fetching files."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence

import numpy
from numpy.typing import ArrayLike

from opgraft import ndarray
from opgraft import numpy as np
from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_wide_float
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError
from opgraft._core.state import changed
from opgraft._core.types import FLOAT16, FLOAT32
from opgraft._core.write import update
from opgraft._interface.arrays import NDArray
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.nn.recurrent import Network
from opgraft._operators.classic.nn.rnn_vector import part_shapes, views
from opgraft._ops.elementwise import multiply
from opgraft.gluon._block import HookHandle
from opgraft.gluon._download import check_sha1, download

__all__ = [
    "HookHandle",
    "check_sha1",
    "clip_global_norm",
    "download",
    "replace_file",
    "shape_is_known",
    "split_and_load",
    "split_data",
    "split_rnn_params",
]

_REPOSITORY = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"

replace_file = os.replace


def split_data(
    data: BaseArray, num_slice: int, batch_axis: int = 0, even_split: bool = True
) -> list[BaseArray]:
    """`num_slice` parts of `data`. Without `even_split`, the first ones may have one item more."""
    size, extra = divmod(data.shape[batch_axis], num_slice)
    if even_split and extra:
        raise ArgumentError(
            f"axis {batch_axis} of data with shape {data.shape} cannot be split evenly into "
            f"{num_slice} slices; use a batch size that divides, or even_split=False"
        )
    edges = [part * size + min(part, extra) for part in range(num_slice + 1)]
    return [
        ndarray.slice_axis(data, axis=batch_axis, begin=edges[part], end=edges[part + 1])
        for part in range(num_slice)
    ]


def split_and_load(
    data: ArrayLike,
    ctx_list: Sequence[Device] | None = None,
    batch_axis: int = 0,
    even_split: bool = True,
    *,
    device_list: Sequence[Device] | None = None,
) -> list[BaseArray]:
    """`split_data`, with one part on each device."""
    devices = ctx_list or device_list
    if not devices:
        raise ArgumentError("split_and_load needs a list of at least one device")
    if not isinstance(data, Handle):
        data = (np.array if mode.array else ndarray.array)(data, ctx=devices[0])
    parts = split_data(data, len(devices), batch_axis, even_split) if devices[1:] else [data]
    return [part.as_in_context(device) for part, device in zip(parts, devices, strict=True)]


def clip_global_norm(
    arrays: Iterable[BaseArray], max_norm: float, check_isfinite: bool = True
) -> float | BaseArray:
    """Scale `arrays` in place, so that their joint 2-norm is at most `max_norm`.

    Returns the norm that they had: a float, or without `check_isfinite` an array.
    """
    arrays = list(arrays)
    if not arrays:
        raise ArgumentError("clip_global_norm needs at least one array")
    with changed(recording=False):
        first = arrays[0]
        norms = [_norm(array).as_in_context(first.context) for array in arrays]
        norm = ndarray.norm(ndarray.concat(*norms, dim=0)).reshape((1,))
        total = float(norm.asscalar())
        if check_isfinite and not numpy.isfinite(total):
            warnings.warn("nan or inf is detected in the arrays to clip", stacklevel=2)
        if (scale := max_norm / (total + 1e-8)) < 1:
            for array in arrays:
                if array.dtype == FLOAT16:  # It would round a small factor to 0.
                    (array.astype(FLOAT32) * scale).astype(FLOAT16).copyto(array)
                else:
                    update(array._array, multiply, scale)
    return total if check_isfinite else wrap(norm._array, first._is_numpy)


def _norm(array: BaseArray) -> NDArray:
    values = (array if array.stype == "default" else array.data)._array
    return ndarray.norm(wrap(as_wide_float(values), is_numpy=False)).reshape((1,))


def split_rnn_params(
    param: BaseArray,
    mode: str,
    num_layers: int,
    input_size: int,
    hidden_size: int,
    bidirectional: bool = False,
    projection_size: int | None = None,
) -> dict[str, BaseArray]:
    """The matrices and biases in a recurrent layer's vector, by names such as "l0_i2h_weight"."""
    network = Network(mode, hidden_size, num_layers, bidirectional, projection_size)
    if param.shape != (network.size(input_size),):
        raise ArgumentError(f"this network has {network.size(input_size)} parameters")
    parts = views(param, part_shapes(network, input_size))
    return {name: wrap(part._array, param._is_numpy) for name, part in parts}


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Whether `shape` has no unknown length: -1 with NumPy's shapes, and otherwise 0."""
    if shape is None:
        return False
    return all(n >= 0 for n in shape) if mode.shape else len(shape) > 0 and min(shape) > 0


# GluonCV, GluonNLP and GluonTS import the rest.


def _get_repo_url() -> str:
    return os.environ.get("MXNET_GLUON_REPO", _REPOSITORY).removesuffix("/") + "/"


def _get_repo_file_url(namespace: str, filename: str) -> str:
    return f"{_get_repo_url()}{namespace}/{filename}"


def _indent(text: str, spaces: int) -> str:
    return text.replace("\n", "\n" + " " * spaces)


def _brief_print_list(items: Iterable[object], limit: int = 7) -> str:
    shown = [f"'{item}'" for item in items]
    if len(shown) > limit:
        shown[limit // 2 : -limit // 2] = ["..."]
    return ", ".join(shown)
