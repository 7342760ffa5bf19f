"""Seeding, and the classic random operators."""

from opgraft._frontend.namespace import publish as _publish
from opgraft._frontend.runtime import seed as seed

__getattr__ = _publish(__name__, "nd.random")
