"""Calls of SciPy, in a module for each subpackage. The tests and docs/scipy.md are made from them.

A module's `CALLS` maps a dotted name such as "linalg.solve", perhaps followed by a space and the
label of a variant, to a function of float arrays and a tuple of examples. The function must be
smooth around those. It may give arrays, numbers, and tuples of them. The module's docstring goes
on the page, under its list of functions.
"""

import importlib
import pkgutil

MODULES = [importlib.import_module(f"{__name__}.{x.name}") for x in pkgutil.iter_modules(__path__)]
CALLS = {name: call for module in MODULES for name, call in module.CALLS.items()}
