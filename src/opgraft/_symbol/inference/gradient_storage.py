"""Which variables of a symbol get a row-sparse gradient from `simple_bind`.

A lazy optimizer treats a dense gradient as one that stores every row, so the choice changes what
is learnt. It is MXNet 1.9's: row-sparse if every user of the variable gives it such a gradient.
"""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._operators import classic
from opgraft._symbol.composition import Port, SymbolNode
from opgraft._symbol.inference.shapes import Inference

_ROWS = "row_sparse"
# These hand a row-sparse gradient on, whatever their operands are.
_PASSING = """_copy negative exp cast_storage add_n elemwise_add elemwise_sub _plus_scalar
    _minus_scalar _rminus_scalar _mul_scalar _div_scalar _scatter_plus_scalar _scatter_minus_scalar
    _contrib_gradientmultiplier _contrib_round_ste _contrib_sign_ste"""
_PASSING_TO_ROWS = "square abs sign relu cos"  # Only to a row-sparse operand.
# These give a row-sparse operand such a gradient, whatever they are given.
_LIKE_OPERAND = "_square_sum _sparse_retain BlockGrad zeros_like round rint ceil floor trunc fix"


def gradient_stypes(found: Inference, heads: Sequence[Port]) -> dict[SymbolNode, str]:
    """The storage type of each variable's gradient."""

    def stype(port: Port) -> str:
        return "default" if (array := found.array(port)) is None else array.stype

    # Whether every user so far gives the value a row-sparse gradient.
    is_sparse = {port: stype(port) == _ROWS for port in heads}
    for node in reversed(found.nodes):
        stypes = {port: stype(port) for port in node.inputs}
        for port in stypes:
            gives = _gives_rows(node, port, stypes, is_sparse.get(Port(node), False))
            is_sparse[port] = is_sparse.get(port, True) and gives
    return {
        node: _ROWS if is_sparse[Port(node)] else "csr" if stype(Port(node)) == "csr" else "default"
        for node in found.nodes
        if node.operator is None
    }


def _gives_rows(node: SymbolNode, port: Port, stypes: dict[Port, str], gets_rows: bool) -> bool:
    assert node.operator is not None
    name, given, is_rows = node.operator.name, node.arguments, stypes[port] == _ROWS
    if name == "_contrib_SparseEmbedding" or (name == "Embedding" and given.get("sparse_grad")):
        return port == given["weight"]
    if name == "dot":
        is_plain = not (given.get("transpose_a") or given.get("transpose_b"))
        return is_plain and port == given["rhs"] and stypes[given["lhs"]] == "csr"
    is_mxnets = node.operator.function.__module__.startswith(classic.__name__) and name != "Custom"
    if name in _LIKE_OPERAND.split() or not is_mxnets:  # A user's operator may well give it rows.
        return is_rows
    is_scaling = (name == "elemwise_mul" and len(node.inputs) == 1) or (
        name == "elemwise_div" and node.inputs == [given["lhs"]]
    )
    passes = name in _PASSING.split() or (is_rows and name in _PASSING_TO_ROWS.split())
    return gets_rows and (passes or is_scaling)
