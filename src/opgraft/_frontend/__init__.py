"""What users hold and call: arrays, symbols, and the table of operators that both share."""

from opgraft._frontend.interrupts import uninterrupted

# These fill tables as they load. Whichever module a program asks for first, it gets them whole.
with uninterrupted():
    from opgraft._frontend import arrays, control, dialect, sparse_arrays, symbol  # noqa: F401
