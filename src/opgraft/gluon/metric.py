"""The metrics, where MXNet 2.0 has them."""

from opgraft.metric import *  # noqa: F403
from opgraft.metric import __all__ as __all__
