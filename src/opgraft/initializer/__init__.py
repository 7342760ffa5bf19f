"""Ways to give parameters their first values."""

from opgraft._core.homes import adopt as _adopt
from opgraft._core.homes import shelter as _shelter
from opgraft._operators.classic.nn.recurrent import Network as _Network
from opgraft.initializer._base import (
    Bilinear,
    InitDesc,
    Initializer,
    _root_mean_square,
    create,
    register,
)
from opgraft.initializer._by_name import Load, Mixed
from opgraft.initializer._constant import Constant, LSTMBias, One, Zero
from opgraft.initializer._random import MSRAPrelu, Normal, Orthogonal, Uniform, Xavier
from opgraft.initializer._recurrent import FusedRNN, RNNFused

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "RNNFused",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]

_adopt(__name__)
_shelter(__name__, _Network, _root_mean_square)
