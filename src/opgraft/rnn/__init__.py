"""Recurrent cells that build symbols, and sentences in buckets, for `mod.BucketingModule`."""

from opgraft._core.homes import adopt as _adopt
from opgraft.rnn._base import BaseRNNCell, RNNParams
from opgraft.rnn._checkpoints import do_rnn_checkpoint, load_rnn_checkpoint, save_rnn_checkpoint
from opgraft.rnn._compound import (
    BidirectionalCell,
    DropoutCell,
    ModifierCell,
    ResidualCell,
    SequentialRNNCell,
    ZoneoutCell,
)
from opgraft.rnn._fused import FusedRNNCell
from opgraft.rnn._gated import (
    BaseConvRNNCell,
    ConvGRUCell,
    ConvLSTMCell,
    ConvRNNCell,
    GRUCell,
    LSTMCell,
    RNNCell,
)
from opgraft.rnn._sentences import BucketSentenceIter, encode_sentences

__all__ = [
    "BaseConvRNNCell",
    "BaseRNNCell",
    "BidirectionalCell",
    "BucketSentenceIter",
    "ConvGRUCell",
    "ConvLSTMCell",
    "ConvRNNCell",
    "DropoutCell",
    "FusedRNNCell",
    "GRUCell",
    "LSTMCell",
    "ModifierCell",
    "RNNCell",
    "RNNParams",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
    "do_rnn_checkpoint",
    "encode_sentences",
    "load_rnn_checkpoint",
    "save_rnn_checkpoint",
]
_adopt(__name__)
