"""Rules for updating weights from their gradients."""

from opgraft.optimizer._base import Optimizer, create, register
from opgraft.optimizer._rules import SGD, AdaGrad, Adam
from opgraft.optimizer._updater import Updater, get_updater

__all__ = ["SGD", "AdaGrad", "Adam", "Optimizer", "Updater", "create", "get_updater", "register"]
