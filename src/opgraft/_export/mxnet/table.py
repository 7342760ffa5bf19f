"""How MXNet's files word each operator: one row for both writing and reading.

An operator without a row has its own name and its own parameters in a file. `Wording` explains the
fields. Writing follows the release of the dialect, and reading covers every release.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from opgraft._export.mxnet import expansions, irregular, numpy_nodes, readers  # noqa: F401
from opgraft._export.mxnet.wording import Operands, Wording
from opgraft._operators.table import OPERATORS
from opgraft._symbol.composition import Port


def _classic(ours: str, right: str = "", left: str = "") -> list[Wording]:
    """Arithmetic of `mx.nd`, with and without broadcasting."""
    scalars = f"_{right or ours}_scalar", f"_{left or right or ours}_scalar"
    plain = f"elemwise_{ours}" if ours in ("add", "sub", "mul", "div") else f"_{ours}"
    both = f"broadcast_{ours}"
    return [Wording(each, both, scalars=scalars) for each in (both, plain)]


def _binary(ours: str, right: str = "", left: str = "") -> Wording:
    """Arithmetic of `mx.np`."""
    right, left = right or ours, left or right or ours
    scalars = f"_npi_{right}_scalar", f"_npi_{left}_scalar"
    sides = {scalars[0]: "x2"} | ({scalars[1]: "x1"} if left == f"r{right}" else {})
    reads = {name: partial(irregular.read_scalar, side) for name, side in sides.items()}
    return Wording(f"_npi_{ours}", f"_npi_{right}", scalars=scalars, reads=reads)


def _mixing(ours: str, right: str = "", left: str = "") -> Wording:
    """Arithmetic of `mx.np` in which integers may meet floats."""
    return _binary(ours, right, left)._replace(expand=partial(expansions.in_common_dtype, ours))


def _moved(name: str, attributes: str = "", also: str = "") -> Wording:
    """A function of `mx.np` to which MXNet 2.0 gave the name that it has here."""
    return Wording(f"_npi_{name}", f"_np_{name}", attributes, name_in_2=f"_npi_{name}", also=also)


def _official(name: str) -> Wording:
    """A function that official NumPy computes, whose keywords are the node's attributes."""
    return Wording(f"numpy.{name}", also=f"_np_{name} _npi_{name}", dropped="ctx")


def _draws(name: str, theirs: str = "") -> Wording:
    """A distribution of `mx.np.random`."""
    return Wording(f"_npi_random_{name}", reads={f"_npi_{theirs or name}": readers.draws})


def _read(ours: str, **reads: Callable[..., Operands]) -> Wording:
    """An operator that MXNet's nodes are read as, though it is not written as one of them."""
    return Wording(ours, reads=reads)


_ROWS = [
    # Arithmetic. After our name come MXNet's for a number on the right, and on the left.
    *_classic("add", "plus"),
    *_classic("sub", "minus", "rminus"),
    *(row for name in ("div", "mod", "power") for row in _classic(name, left=f"r{name}")),
    *(row for name in ("mul", "maximum", "minimum", "hypot") for row in _classic(name)),
    *(row for name in ("equal", "not_equal") for row in _classic(name)),
    *(row for name in ("and", "or", "xor") for row in _classic(f"logical_{name}")),
    *_classic("greater", left="lesser"),
    *_classic("lesser", left="greater"),
    *_classic("greater_equal", left="lesser_equal"),
    *_classic("lesser_equal", left="greater_equal"),
    *map(_mixing, ("add", "multiply", "maximum", "minimum", "equal", "not_equal")),
    _mixing("subtract", left="rsubtract"),
    _mixing("divide", "true_divide", "rtrue_divide"),
    _mixing("remainder", "mod", "rmod"),
    _mixing("power", left="rpower"),
    _mixing("greater", left="less"),
    _mixing("less", left="greater"),
    _mixing("greater_equal", left="less_equal"),
    _mixing("less_equal", left="greater_equal"),
    *map(_binary, ("hypot", "fmax", "fmin", "logaddexp")),
    *map(_binary, ("bitwise_and", "bitwise_or", "bitwise_xor")),
    *(_binary(name, left=f"r{name}") for name in ("arctan2", "copysign", "floor_divide", "fmod")),
    _binary("left_shift", "bitwise_left_shift", "rbitwise_left_shift"),
    _binary("right_shift", "bitwise_right_shift", "rbitwise_right_shift"),
    _binary("ldexp", left="rldexp")._replace(casts=False),
    _binary("logical_and")._replace(expand=partial(expansions.logical, "multiply")),
    _binary("logical_or")._replace(expand=partial(expansions.logical, "add")),
    _binary("logical_xor")._replace(expand=partial(expansions.logical, "subtract")),
    # Other elementwise operators.
    Wording("_npi_absolute", also="_npi_abs"),
    Wording("_npi_astype", "_npi_cast", "dtype"),
    Wording("_npi_clip", write=irregular.write_clip),
    Wording("_npi_invert", "_npi_bitwise_not"),
    Wording("_npi_round", "_npi_around", "decimals", misnamed_in_2={"decimal": "decimals"}),
    Wording("_npi_where", write=irregular.write_where,
            reads={"_npi_where_lscalar": partial(irregular.read_scalar, "x"),
                   "_npi_where_rscalar": partial(irregular.read_scalar, "y"),
                   "_npi_where_scalar2": irregular.read_where},
            expand=expansions.where, casts=False),
    Wording("where", casts=False),
    Wording("_contrib_isfinite", write=partial(irregular.write_size_test, "_lesser_scalar")),
    Wording("_contrib_isinf", write=partial(irregular.write_size_test, "_equal_scalar")),
    Wording("_contrib_isnan", write=lambda data: [("_not_equal", [data, data], {})]),
    *(Wording(name, also=f"_npi_{name}") for name in ("amp_cast", "amp_multicast")),
    *map(_official, ("fix", "isneginf", "isposinf", "polyval")),
    *(_official(x)._replace(reads={f"_npi_{x}_scalar": readers.integer_operand})
      for x in ("gcd", "lcm")),
    _read("numpy.interp", _npi_interp=readers.interp),
    _read("numpy.ediff1d", _npi_ediff1d=readers.ediff1d),
    # New arrays.
    _moved("copy"),
    Wording("_full", "_full", "shape value=val value dtype"),
    Wording("_npi_full", "_npi_full", "shape value=fill_value dtype",
            typed_in_2={"value": "{}_value"}),
    Wording("_npi_zeros_like", write=partial(irregular.write_filled_like, 0)),
    Wording("_npi_ones_like", write=partial(irregular.write_filled_like, 1)),
    Wording("_npi_arange", "_npi_arange", "start stop step dtype",
            {"repeat": 1, "infer_range": False}),
    Wording("_npi_identity", reads={"_npi_identity": irregular.read_identity}, is_stored=True),
    _official("linspace")._replace(typed_in_2={"start": "start_{}", "stop": "stop_{}"},
            is_stored=True),
    *(_official(name)._replace(is_stored=True) for name in ("logspace", "tri")),
    _official("indices"),
    _read("numpy.tril_indices", _npi_tril_indices=readers.tril_indices),
    # Draws.
    *(_draws(x)._replace(name=f"_npi_{x}", attributes=f"{y} size dtype", instead=readers.batched)
      for x, y in (("uniform", "low high"), ("normal", "loc scale"))),
    *(Wording(x, attributes="size=batch_shape", reads={x: readers.draws})
      for x in ("_npi_uniform_n", "_npi_normal_n")),
    *map(_draws, ("exponential", "gamma", "gumbel", "laplace", "logistic", "multinomial")),
    *map(_draws, ("pareto", "rayleigh", "weibull")),
    _draws("power", "powerd"),
    _read("_npi_bernoulli", _npi_bernoulli=readers.bernoulli),
    Wording("_sample_multinomial", also="_npx__random_categorical", instead=readers.counted),
    Wording("_sample_counts", also="_npx__random_multinomial"),
    # Shapes.
    Wording("_npi_ravel", "_np_reshape", constants={"newshape": (-1,)}),
    Wording("_npi_reshape", "_np_reshape", "newshape=shape newshape"),
    *(Wording(f"_npi_atleast_{rank}d", also=f"_np_atleast_{rank}d") for rank in (1, 2, 3)),
    _moved("squeeze", "axis"),
    _moved("transpose", "axes"),
    _moved("moveaxis", "source destination"),
    _moved("roll", "shift axis"),
    _moved("repeat", "repeats axis")._replace(reads={"_npi_repeats": irregular.read_repeats}),
    Wording("_npi_swapaxes", "_npi_swapaxes", "dim1=axis1 dim2=axis2"),
    Wording("_npi_matrix_transpose", also="_npi_linalg_matrix_transpose"),
    Wording("_npi_flip", expand=expansions.flip),
    Wording("_npi_pad", constants={"reflect_type": "even"},
            keys_in_2={"constant_value": "constant_values"}, write=irregular.write_pad,
            reads={"_npi_pad": irregular.read_pad}),
    # Joining and splitting.
    Wording("Concat", also="_npi_rnn_param_concat"),
    Wording("_npi_concatenate", "_npi_concatenate", "axis num_args", keys_in_2={"axis": "dim"},
            expand=expansions.concatenate,
            is_wrong=lambda node, _used: node.arguments.get("axis", 0) is None),
    Wording("_npi_append", expand=expansions.append),
    Wording("_npi_stack", "_npi_stack", "axis num_args"),
    *(Wording(f"_npi_{x}stack", f"_npi_{x}stack", "num_args") for x in ("h", "v", "d", "column_")),
    Wording("split_v2", write=partial(irregular.write_split, "_split_v2", squeeze_axis=False)),
    Wording("_npi_array_split", write=partial(irregular.write_split, "_split_v2")),
    Wording("_npi_vsplit", write=partial(irregular.write_split, "_npi_split", axis=0)),
    Wording("_npi_split", write=partial(irregular.write_split, "_npi_split"),
            reads={"_npi_split": irregular.read_split}),
    Wording("_npi_hsplit", dropped="axis",
            write=partial(irregular.write_split, "_npi_hsplit", axis=1),
            reads={"_npi_hsplit": irregular.read_split}),
    Wording("_npi_dsplit", dropped="axis",
            write=partial(irregular.write_split, "_npi_split", axis=2),
            reads={"_npi_dsplit": irregular.read_split}),
    _read("numpy.delete", _npi_delete=readers.delete),
    Wording("numpy.insert",
            reads={f"_npi_insert_{x}": readers.insert for x in ("scalar", "slice", "tensor")}),
    # Selecting and sorting.
    Wording("_getitem", write=partial(irregular.write_index, "squeeze")),
    Wording("_npi_getitem", write=partial(irregular.write_index, "_np_squeeze"),
            also="_npi_advanced_indexing", expand=expansions.getitem),
    Wording("gather_nd", also="_npi_gather_nd _npi_advanced_indexing_multiple"),
    Wording("slice", also="_npi_slice"),
    Wording("_npi_boolean_mask_assign",
            also="_npi_boolean_mask_assign_scalar _npi_boolean_mask_assign_tensor"),
    Wording("slice_axis",
            write=lambda data, **attrs: [("slice_axis", [data], {"end": None, **attrs})]),
    Wording("_npi_take", "_npi_take", "axis! mode"),
    *(_moved(name, "k") for name in ("diag", "diagflat")),
    *(_moved(name, "offset axis1 axis2") for name in ("diagonal", "trace")),
    Wording("_npi_triu", expand=expansions.triu),
    *(Wording(name, misnamed_in_2={"is_ascend_s": "is_ascend"}) for name in ("sort", "argsort")),
    Wording("_npi_sort", "_npi_sort", "axis!", {"is_ascend": True}),
    Wording("_npi_argsort", "_npi_argsort", "axis!", {"is_ascend": True, "dtype": "int64"}),
    # Reductions.
    _moved("sum", "axis dtype keepdims"),
    _moved("prod", "axis dtype keepdims", "_np_product"),
    *(_moved(name, "axis keepdims", f"_np_a{name} _npi_a{name}") for name in ("max", "min")),
    _moved("any", "axis keepdims", "_np_sometrue"),
    _moved("all", "axis keepdims"),
    _official("bincount")._replace(dropped="has_weights"),
    _moved("cumsum", "axis dtype"),
    Wording("_npi_average", dropped="weighted", write=irregular.write_average),
    Wording("numpy.percentile", reads={"_npi_percentile": irregular.read_percentile}),
    Wording("moments", expand=expansions.moments,
            is_wrong=lambda node, used: Port(node) not in used),
    Wording("norm", casts=True),
    Wording("_npi_linalg_norm", write=irregular.write_norm,
            reads={"_npi_norm": irregular.read_norm}, expand=expansions.norm),
    # Products and linear algebra.
    _moved("dot"),
    Wording("_npi_inner", expand=expansions.inner),
    Wording("_npi_outer", expand=expansions.outer),
    Wording("_npi_vdot", expand=expansions.vdot),
    Wording("_npi_tensordot", write=irregular.write_tensordot,
            reads={"_npi_tensordot": irregular.read_tensordot}, also="_npi_tensordot_int_axes"),
    Wording("_npi_einsum", write=irregular.write_einsum,
            reads={"_npi_einsum": irregular.read_einsum}),
    *(Wording(f"_npi_linalg_{x}", f"_npi_{x}")
      for x in ("det", "inv", "slogdet", "solve")),
    Wording("_npi_linalg_cholesky", "_npi_cholesky", reads={"_npi_cholesky": readers.cholesky}),
    *(Wording(f"_npi_linalg_{x}", also=f"_npi_{x}")
      for x in ("eig", "eigh", "eigvals", "eigvalsh", "qr", "tensorinv")),
    Wording("_npi_linalg_pinv", also="_npi_pinv _npi_pinv_scalar_rcond"),
    Wording("_npi_linalg_matrix_rank", also="_npi_matrix_rank _npi_matrix_rank_none_tol",
            dropped="finfoEps32 finfoEps64"),
    _read("_npi_linalg_lstsq", _npi_lstsq=readers.lstsq)._replace(dropped="finfoEps32 finfoEps64"),
    _read("_npi_linalg_svd", _npi_svd=readers.svd),
    _read("_npi_linalg_tensorsolve", _npi_tensorsolve=readers.tensorsolve),
    # Images.
    _read("_image_resize", _cvimresize=readers.resize, _npi_cvimresize=readers.resize),
    # Classic operators that have another name behind `mx.np`.
    Wording("_copy", also="_npi_copyto"),
    *(Wording(name, also=f"_npi_{name.lstrip('_')}")
      for name in ("all_finite", "multi_all_finite", "_histogram", "_scatter_set_nd", "_shuffle",
                   "_slice_assign", "_slice_assign_scalar", "_unravel_index")),
]  # fmt: skip
_BY_OPERATOR = {row.ours: row for row in _ROWS}
_BY_NODE = {
    name: row for row in _ROWS for name in (row.name, *row.also.split(), *row.reads) if name
}


def wording_of(operator: str) -> Wording:
    """The row for an operator of ours."""
    return _BY_OPERATOR.get(operator) or Wording(operator)


def wording_in_file(op: str) -> Wording:
    """The row for the operator that a file calls `op`."""
    return _BY_NODE[op] if op in _BY_NODE and op not in OPERATORS else wording_of(op)
