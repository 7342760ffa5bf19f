"""What users hold: the classes of array and symbol, whose methods are operators, and namespaces."""

from opgraft._core.process.collector import loading_for_good
from opgraft._core.process.interrupts import uninterrupted

# These fill tables as they load. Whichever module a program asks for first, it gets them whole.
with uninterrupted(), loading_for_good():
    from opgraft._graft.numpy.operators import fall_back_to_numpy

    fall_back_to_numpy()
    from opgraft._graft.python.custom_op import operator  # noqa: F401
    from opgraft._interface import arrays, control, sparse_arrays, symbol  # noqa: F401
