"""A user's function, rewritten so that all it calls, reads and writes is seen.

    source  ->  rewriter  ->  hooks  ->  attributes, operators, calls  ->  session
                                                        |                     |
                               NumPy's arrays, `lifted` <                     > guards and writes

The rewritten function runs on real values, and its lines are the user's own.
"""

from opgraft._python import lifted_methods  # noqa: F401  (It completes `Lifted`.)
