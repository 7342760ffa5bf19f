"""Public addresses for classes that private modules define."""

from __future__ import annotations

import sys


def adopt_classes(module_name: str) -> None:
    """Make a module the home of the classes in its `__all__` that have no public one yet.

    A pickle names a class by its home, so that must be a path which later releases keep.
    """
    module = sys.modules[module_name]
    for name in module.__all__:
        found = vars(module).get(name)
        if isinstance(found, type) and "._" in found.__module__ and found.__name__ == name:
            found.__module__ = module_name
