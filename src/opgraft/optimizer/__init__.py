"""Rules for updating weights from their gradients."""

from opgraft.optimizer._base import Optimizer, create, register
from opgraft.optimizer._rules import SGD, Adam

__all__ = ["SGD", "Adam", "Optimizer", "create", "register"]
