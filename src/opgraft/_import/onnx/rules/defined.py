"""Operators that are imported by the standard's own definitions, in terms of others.

A definition takes an unknown value of an attribute for some default, so the values are listed.
"""

from __future__ import annotations

from typing import Literal

from opgraft._core.types import DType
from opgraft._import.onnx.table import DEFINED, Ints

_LOSS = {"ignore_index": int, "reduction": Literal["none", "sum", "mean"]}
_WINDOW = {"periodic": bool, "output_datatype": DType}

DEFINED.update(
    AffineGrid={"align_corners": bool},
    Attention={
        **dict.fromkeys(
            ["q_num_heads", "kv_num_heads", "left_window_size", "right_window_size"], int
        ),
        **dict.fromkeys(["scale", "softcap"], float),
        "is_causal": bool,
        "qk_matmul_output_mode": Literal[0, 1, 2, 3],
        "softmax_precision": DType,
    },
    BlackmanWindow=_WINDOW,
    CenterCropPad={"axes": Ints},
    GeGLU={"approximate": Literal["none", "tanh"]},
    HammingWindow={**_WINDOW, "alpha": float, "beta": float},
    HannWindow=_WINDOW,
    MeanVarianceNormalization={"axes": Ints, "epsilon": float},
    NegativeLogLikelihoodLoss=_LOSS,
    RotaryEmbedding={"interleaved": bool, "num_heads": int, "rotary_embedding_dim": int},
    Shrink={"bias": float, "lambd": float},
    SoftmaxCrossEntropyLoss=_LOSS,
    SwiGLU={"alpha": float},
)
