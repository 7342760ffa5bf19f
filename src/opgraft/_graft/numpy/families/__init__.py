"""The gradient of every function that runs on official NumPy, by family.

To give one a gradient, write its model in its family's file, under `registry.models`.
"""

from opgraft._core.process.interrupts import uninterrupted

with uninterrupted():
    from opgraft._graft.numpy.families import (  # noqa: F401  (They fill the table.)
        grids,
        polynomials,
        rearrangements,
        selections,
        special,
        statistics,
        steps,
        ufuncs,
    )
