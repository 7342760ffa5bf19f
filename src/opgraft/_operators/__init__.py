"""The table of public operators, the gate through which each is called, and the built-in ones."""

from opgraft._core.process.interrupts import uninterrupted

# These fill the table as they load, which could be neither undone nor done again.
with uninterrupted():
    from opgraft._operators import classic, numpy, scipy  # noqa: F401
