"""The lookup table."""

from __future__ import annotations

from types import ModuleType
from typing import Unpack

from numpy.typing import DTypeLike

from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter import Init


class Embedding(HybridBlock):
    """A learnt vector for each of `input_dim` indices.

    With `sparse_grad` the gradient is row-sparse, and an optimizer updates only the rows used.
    """

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        sparse_grad: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "input_dim": input_dim,
            "output_dim": output_dim,
            "dtype": dtype,
            "sparse_grad": sparse_grad,
        }
        self.weight = self.params.get(
            "weight",
            shape=(input_dim, output_dim),
            init=weight_initializer,
            dtype=dtype,
            allow_deferred_init=True,
            grad_stype="row_sparse" if sparse_grad else "default",
        )

    def hybrid_forward(
        self, F: ModuleType, x: ArrayOrSymbol, weight: ArrayOrSymbol
    ) -> ArrayOrSymbol:
        return F.Embedding(x, weight, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        sizes = "{input_dim} -> {output_dim}, {dtype}".format(**self._kwargs)
        return f"{type(self).__name__}({sizes})"
