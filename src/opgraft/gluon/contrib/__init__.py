"""Where MXNet 1.9 keeps some of its layers."""

from opgraft.gluon.contrib import nn, rnn

__all__ = ["nn", "rnn"]
