"""Seeding, and the classic random operators."""

from opgraft._interface.namespace import publish as _publish
from opgraft._interface.runtime import seed as seed

__getattr__ = _publish(__name__, "nd.random")
