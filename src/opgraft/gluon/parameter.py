"""Parameters, and dictionaries of them."""

from opgraft.gluon._parameter import Constant, DeferredInitializationError, Parameter
from opgraft.gluon._parameter_dict import ParameterDict

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict"]
