"""What holds for every operator of a front end."""

CONVENTIONS = {
    "np": """
Follows NumPy, except that Python's floats give float32, and an integer array beside a float
one takes that float's width. An input may be any array, a number or a nested list.
`out=` names an array to write the result to, and `ctx=` is another name for `device=`.
Under `autograd.record()` the call is recorded for `backward`.
""",
    "npx": """
Gives `mx.np` arrays, by default of float32. An input may be any array or a nested list.
`out=` names an array to write the result to, and `ctx=` is another name for `device=`.
Under `autograd.record()` the call is recorded for `backward`.
""",
    "nd": """
Follows MXNet's classic API: the default dtype is float32, a comparison has its operands' dtype,
and a full reduction has the shape (1,). With an `mx.np` operand the result is an `mx.np` array.
`out=` names an array to write the result to, and `ctx=` is another name for `device=`.
Under `autograd.record()` the call is recorded for `backward`.
""",
    "sym": """
Gives a symbol, which computes what the operator of this name does on arrays. An input that is
left out, such as a weight, becomes a variable. `name=` names the new node and prefixes those
variables, and `attr=` gives it further attributes.
""",
}
