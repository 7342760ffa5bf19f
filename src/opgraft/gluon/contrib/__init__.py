"""Where MXNet 1.9 keeps some of its layers."""

from opgraft.gluon.contrib import data, nn, rnn

__all__ = ["data", "nn", "rnn"]
