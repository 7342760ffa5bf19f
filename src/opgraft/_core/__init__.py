"""Arrays, operators, the tape and dispatch: everything that eager execution needs."""

from opgraft._core import locks  # noqa: F401  (Its fork hooks must be in place from the start.)
