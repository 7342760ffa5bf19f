"""Seeding, and the classic random operators."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from opgraft._interface.namespace import publish as _publish
from opgraft._interface.runtime import seed as seed

if _TYPE_CHECKING:
    from opgraft._stubs.random import *  # noqa: F403

_publish(__name__, "nd.random")
