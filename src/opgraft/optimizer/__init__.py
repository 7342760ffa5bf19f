"""Rules for updating weights from their gradients."""

from opgraft.optimizer._base import Optimizer, create, register
from opgraft.optimizer._rules import SGD, AdaGrad, Adam

__all__ = ["SGD", "AdaGrad", "Adam", "Optimizer", "create", "register"]
