"""Recurrent layers, which take whole sequences, and cells, which take one step at a time."""

from opgraft._core.homes import adopt as _adopt
from opgraft._core.homes import shelter as _shelter
from opgraft.gluon.rnn._cell import HybridRecurrentCell, RecurrentCell
from opgraft.gluon.rnn._containers import (
    BidirectionalCell,
    HybridSequentialRNNCell,
    SequentialRNNCell,
)
from opgraft.gluon.rnn._convolutional import (
    Conv1DGRUCell,
    Conv1DLSTMCell,
    Conv1DRNNCell,
    Conv2DGRUCell,
    Conv2DLSTMCell,
    Conv2DRNNCell,
    Conv3DGRUCell,
    Conv3DLSTMCell,
    Conv3DRNNCell,
)
from opgraft.gluon.rnn._dynamic import dynamic_unroll
from opgraft.gluon.rnn._gated import GRUCell, LSTMCell, LSTMPCell, RNNCell
from opgraft.gluon.rnn._layers import GRU, LSTM, RNN
from opgraft.gluon.rnn._modifiers import (
    DropoutCell,
    ModifierCell,
    ResidualCell,
    VariationalDropoutCell,
    ZoneoutCell,
    _Memory,
)

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BidirectionalCell",
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
    "DropoutCell",
    "GRUCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "LSTMCell",
    "LSTMPCell",
    "ModifierCell",
    "RNNCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "VariationalDropoutCell",
    "ZoneoutCell",
    "dynamic_unroll",
]
_adopt(__name__)
_shelter(__name__, _Memory)
