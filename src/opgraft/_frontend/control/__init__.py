"""`foreach`, `while_loop` and `cond`: on arrays, under a trace, and as nodes of a symbol."""

from opgraft._frontend.control.public import cond, foreach, while_loop

FUNCTIONS = {function.__name__: function for function in (cond, foreach, while_loop)}
__all__ = ["FUNCTIONS", "cond", "foreach", "while_loop"]
