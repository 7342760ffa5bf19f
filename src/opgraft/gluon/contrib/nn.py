"""The layers that MXNet 1.9 keeps here. Most are those of `gluon.nn`."""

from __future__ import annotations

from typing import Any, Unpack

from numpy.typing import DTypeLike

from opgraft import ndarray
from opgraft._interface.base_array import BaseArray
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Init
from opgraft.gluon.nn import (
    Block,
    Concatenate,
    HybridConcatenate,
    Identity,
    PixelShuffle1D,
    PixelShuffle2D,
    PixelShuffle3D,
    SyncBatchNorm,
)

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]


class Concurrent(Concatenate):
    """Runs blocks on the same input, and joins their results along `axis`."""


class HybridConcurrent(HybridConcatenate):
    """`Concurrent`, as one graph once it is hybridized."""


class SparseEmbedding(Block):
    """`nn.Embedding`, with a row-sparse weight as well as a row-sparse gradient."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs: dict[str, Any] = {
            "input_dim": input_dim,
            "output_dim": output_dim,
            "dtype": dtype,
        }
        self.weight = self.params.get(
            "weight",
            shape=(input_dim, output_dim),
            init=weight_initializer,
            dtype=dtype,
            stype="row_sparse",
            grad_stype="row_sparse",
        )

    def forward(self, x: BaseArray) -> BaseArray:
        rows = self.weight.row_sparse_data(x)
        return ndarray.Embedding(x, rows, sparse_grad=True, **self._kwargs)

    def __repr__(self) -> str:
        sizes = "{input_dim} -> {output_dim}, {dtype}".format(**self._kwargs)
        return f"{type(self).__name__}({sizes})"
