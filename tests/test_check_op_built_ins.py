"""`check_op` over the public operators.

Native code is left to `test_ops.py`, which compiles every op that these are made of.
"""

import ast
import itertools
import json
import re

import numpy
import pytest
import scipy.sparse
from support import draw

from opgraft import sym
from opgraft._operators.gate import public
from opgraft._operators.table import OPERATORS
from opgraft.test_utils import check_op


def fractions(*shape, seed=0):
    """Inside the domain of nearly every function, and away from ties."""
    return 0.5 + 0.35 * draw(*shape, seed=seed)


def definite(seed):
    root = fractions(2, 2, seed=seed)
    return (root @ root.T + numpy.eye(2, dtype="float32")) / 3


def positions(*values):
    return numpy.array(values, "int64")


def matrices(count):
    return [fractions(2, 3, seed=seed) for seed in range(count)]


def control_flow(symbol, *inputs):
    """`inputs`, and the attributes of the node that ends a graph."""
    node = json.loads(symbol.tojson())["nodes"][-1]
    attributes = {k: ast.literal_eval(v) for k, v in node["attrs"].items() if k != "num_args"}
    return *inputs, attributes | {"subgraphs": json.dumps(node["subgraphs"])}


# What is tried for the inputs of an operator, in this order. Each takes a seed.
INPUTS = [
    definite,
    lambda seed: fractions(3, seed=seed),
    lambda seed: fractions(2, 2, 2, seed=seed),
    lambda seed: fractions(1, 4, 2, 2, seed=seed),
    lambda seed: positions(1, 0),
    lambda seed: positions([1, 0], [0, 1]),
]
# What a required attribute gets, by its name.
ATTRIBUTES = {
    **dict.fromkeys(["axis", "axis1", "begin", "low", "offset", "source", "start"], 0),
    **dict.fromkeys(["axis2", "destination", "heads"], 1),
    **dict.fromkeys(
        ["M", "N", "block_size", "depth", "high", "lengths", "n", "num", "num_outputs"], 2
    ),
    **dict.fromkeys(["indices_or_sections", "repeats", "reps", "scale", "size", "stop"], 2),
    "a_min": 0.3,
    "a_max": 0.6,
    "lr": 0.1,
    "scalar": 0.7,
    "dtype": "float64",
    "stype": "csr",
    "shape": (2, 2),
    "newshape": (-1,),
    "kernel": (2, 2),
    "end": 1,
}
MATRIX, IMAGE, PAIR = fractions(2, 3), fractions(2, 2, 3, 3), fractions(2)
FILTERS = fractions(2, 2, 2, 2), PAIR, {"kernel": (2, 2), "num_filter": 2, "no_bias": False}
NORMALISED = (IMAGE, *(fractions(2, seed=seed) for seed in range(4)), {"fix_gamma": False})
SPARSE = scipy.sparse.csr_matrix(MATRIX * (MATRIX > 0.5))
BOXES = numpy.sort(fractions(1, 3, 4))
REGIONS = IMAGE, positions([1, 0, 0, 2, 1]), (2, 2), 1.0
OFFSETS = fractions(2, 8, 2, 2)
PICTURE, ONE = fractions(2, 2, 3), fractions(1)
LAMB = {"learning_rates": (0.1,), "wds": (0.2,), "step_count": (1,)}
RATES = {"lrs": (0.1,), "wds": (0.2,)}
ADAMW = {"lr": 0.1, "eta": 0.5}
DEFORMED = {
    "spatial_scale": 1,
    "output_dim": 2,
    "group_size": 1,
    "pooled_size": 2,
    "trans_std": 0.1,
}
PROPOSED = IMAGE, fractions(2, 4, 3, 3), MATRIX * 90, {"scales": (2,), "ratios": (1,)}
COUNTS = positions([0, 1, 3], [2, 0, 1])
EVENTS = (
    positions([0, 1, 0], [2, 0, 0]),
    positions([1, 2], [1, 1]),
    positions([0, 2], [1, 1]),
    positions(2, 1),
    positions(4, 3),
)
A, B = sym.var("a"), sym.var("b")
SAMPLES = {
    "_sample_counts": (positions(3, 5), numpy.full((2, 2), 0.5, "float32"), {}),
    "_npx_constraint_check": (numpy.ones(3, bool), {}),
    "_foreach": control_flow(
        sym.contrib.foreach(lambda a, b: (a * b, a + b), A, B)[0], MATRIX, fractions(3)
    ),
    "_while_loop": control_flow(
        sym.contrib.while_loop(lambda a: a.sum() > 0, lambda a: (a * B, [a + B]), [A], 2)[0][0],
        *matrices(2),
    ),
    "_cond": control_flow(
        sym.contrib.cond(A.sum() > 0, lambda: A * B, lambda: A + B), ONE, *matrices(2)
    ),
    "_image_adjust_lighting": (PICTURE, (0.1, 0.2, 0.3)),
    "_image_crop": (PICTURE, 0, 1, 2, 1),
    "_image_random_brightness": (PICTURE, 0.5, 1.5),
    "_image_random_color_jitter": (PICTURE, 0.1, 0.2, 0.3, 0.1),
    "_image_random_contrast": (PICTURE, 0.5, 1.5),
    "_image_random_crop": (PICTURE, (0, 1), (0, 1), 2, 1),
    "_image_random_hue": (PICTURE, -0.1, 0.1),
    "_image_random_lighting": (PICTURE,),
    "_image_random_resized_crop": (PICTURE, 3, 2),
    "_image_random_saturation": (PICTURE, 0.5, 1.5),
    "_adamw_update": (*matrices(4), ONE, ADAMW),
    "_mp_adamw_update": (*matrices(5), ONE, ADAMW),
    "_contrib_multi_adamw_update": (*([x] for x in matrices(4)), ONE, RATES | {"etas": (0.5,)}),
    "_contrib_multi_mp_adamw_update": (*([x] for x in matrices(5)), ONE, RATES | {"etas": (0.5,)}),
    "_multi_adamw_update": (*matrices(4), ONE, RATES | {"etas": (0.5,)}),
    "_multi_mp_adamw_update": (*matrices(5), ONE, RATES | {"etas": (0.5,)}),
    "_multi_lamb_update": (*matrices(4), LAMB),
    "_multi_mp_lamb_update": (*matrices(5), LAMB),
    "lamb_update_phase2": (*matrices(2), ONE, ONE, 0.1),
    "mp_lamb_update_phase2": (*matrices(2), ONE, ONE, MATRIX, 0.1),
    "multi_lars": (*fractions(4, 3), 0.1, 1e-3),
    "multi_sgd_update": (*matrices(2), RATES),
    "multi_sgd_mom_update": (*matrices(3), RATES),
    "multi_mp_sgd_update": (*matrices(3), RATES),
    "multi_mp_sgd_mom_update": (*matrices(4), RATES),
    "preloaded_multi_sgd_update": (*matrices(2), ONE, ONE),
    "preloaded_multi_sgd_mom_update": (*matrices(3), ONE, ONE),
    "preloaded_multi_mp_sgd_update": (*matrices(3), ONE, ONE),
    "preloaded_multi_mp_sgd_mom_update": (*matrices(4), ONE, ONE),
    "BilinearSampler": (IMAGE, fractions(2, 2, 1, 2)),
    "GridGenerator": (fractions(2, 6), "affine", (2, 3)),
    "ROIPooling": REGIONS,
    "SpatialTransformer": (IMAGE, fractions(2, 6), (2, 2)),
    "_contrib_DeformableConvolution": (IMAGE, OFFSETS, *FILTERS),
    "_contrib_ModulatedDeformableConvolution": (IMAGE, OFFSETS, fractions(2, 4, 2, 2), *FILTERS),
    "_contrib_MultiBoxDetection": (fractions(1, 2, 3), fractions(1, 12), BOXES),
    "_contrib_MultiBoxTarget": (BOXES, numpy.sort(fractions(1, 2, 5)), fractions(1, 2, 3)),
    "_contrib_ROIAlign": REGIONS,
    "_contrib_RROIAlign": (IMAGE, positions([1, 1, 1, 3, 2, 30]), (2, 2), 1.0),
    "_contrib_PSROIPooling": (*REGIONS[:2], 1.0, 2, 2, 1),
    "_contrib_DeformablePSROIPooling": (*REGIONS[:2], fractions(1, 2, 2, 2), DEFORMED),
    "_contrib_Proposal": PROPOSED,
    "_contrib_MultiProposal": PROPOSED,
    "Correlation": (IMAGE, fractions(2, 2, 3, 3, seed=1)),
    "IdentityAttachKLSparseReg": (MATRIX, fractions(3)),
    "_contrib_BatchNormWithReLU": NORMALISED,
    "_contrib_count_sketch": (MATRIX, positions(1, 0, 1), positions(1, -1, 1), 2),
    "_contrib_edge_id": (SPARSE, positions(0, 1), positions(2, 1)),
    "_contrib_group_adagrad_update": (*matrices(2), fractions(2, 1), 0.1),
    "_contrib_hawkesll": (MATRIX, *fractions(2, 3), *EVENTS),
    "_contrib_multi_lamb_update": (*([x] for x in matrices(4)), RATES | {"step_count": (1,)}),
    "_contrib_multi_mp_lamb_update": (*([x] for x in matrices(5)), RATES | {"step_count": (1,)}),
    "_contrib_rand_zipfian": (PAIR, 3, 9),
    "_sample_unique_zipfian": (9, (2, 3)),
    "_random_pdf_uniform": (MATRIX, PAIR - 1, PAIR + 1),
    "_random_pdf_poisson": (COUNTS, PAIR),
    "_random_pdf_negative_binomial": (COUNTS, PAIR + 1, PAIR),
    "_random_pdf_generalized_negative_binomial": (COUNTS, PAIR + 1, PAIR),
    "_backward_gather_nd": (PAIR, positions([1, 1], [0, 0]), (2, 2)),
    "_set_value": (0.5, PAIR),
    "_slice_assign": (MATRIX, fractions(1, 3), (0,), (1,)),
    "_contrib_bipartite_matching": (MATRIX, {"threshold": 0.1}),
    "_contrib_box_decode": (BOXES, BOXES),
    "_contrib_box_encode": (fractions(1, 3), fractions(1, 3), BOXES, BOXES, *fractions(2, 4)),
    "_contrib_box_iou": (BOXES, BOXES),
    "_contrib_box_nms": (fractions(3, 6),),
    "BatchNorm": NORMALISED,
    "Convolution": (IMAGE, *FILTERS),
    "Deconvolution": (IMAGE, *FILTERS),
    "Pad": (IMAGE, {"mode": "reflect", "pad_width": (0, 0, 0, 0, 1, 1, 1, 1)}),
    "Pooling": (IMAGE, {"kernel": (2, 2)}),
    "RNN": (
        fractions(2, 1, 2),
        fractions(12),
        fractions(1, 1, 2),
        {"state_size": 2, "mode": "rnn_tanh"},
    ),
    "Reshape": (MATRIX, (3, -1)),
    "UpSampling": (IMAGE, {"scale": 2, "sample_type": "nearest"}),
    "col2im": (fractions(1, 4, 4), (3, 3), (2, 2)),
    "_contrib_SyncBatchNorm": NORMALISED,
    "_contrib_getnnz": (SPARSE,),
    "_contrib_interleaved_matmul_encdec_qk": (fractions(2, 1, 2), fractions(3, 1, 4), 1),
    "_contrib_interleaved_matmul_selfatt_qk": (fractions(2, 1, 6), 1),
    "_contrib_interleaved_matmul_selfatt_valatt": (fractions(2, 1, 6), fractions(1, 2, 2), 1),
    "_full": ((2, 3), 1.5),
    "_npi_apply_along_axis": (lambda row: row * row.sum(), 1, MATRIX),
    "_npi_apply_over_axes": (numpy.sum, MATRIX, (0, 1)),
    "_npi_piecewise": (MATRIX, [MATRIX > 0.5], [lambda x: x * x, 1]),
    "_npi_random_random_integers": (1, 5, 3),
    "_npi_random_zipf": (MATRIX + 2,),
    "_npi_resize": (MATRIX, (4, 2)),
    "_npi_astype": (MATRIX, "float64"),
    "_npi_bernoulli": (MATRIX,),
    "_npi_einsum": ("ij,kj->ik", MATRIX, fractions(4, 3)),
    "_npi_full": ((2, 3), 1.5),
    "_npi_random_rand": (2, 3),
    "_npi_random_randint": (0, 5, 3),
    "_npi_random_randn": (2, 3),
    "_npi_reshape": (MATRIX, (3, -1)),
    "_random_randn": (2, 3),
    "_stored_part": (SPARSE, "indptr"),
}
# Their gradient is, on purpose, not the derivative of their result.
STEERING = re.compile(
    r"BlockGrad|MakeLoss|make_loss|.*Output|.*_ste|.*gradientmultiplier|_sample_.*"
    r"|.*_update(_phase.)?|_contrib_(box_(iou|..code)|MultiBox(Target|Detection))"
    r"|.*Proposal|.*SparseReg|.*hawkesll|_histogram|_linalg_(potrf|syevd)"
    # The gradient of a quantile, which a rejection sampler does not keep; see test_numpy_random.
    r"|_npi_random_(gamma|standard_gamma|chisquare)"
)


def candidates(operator):
    """Calls that may suit an operator."""
    required = [
        p
        for p in operator.signature.parameters.values()
        if p.default is p.empty and p.kind is not p.VAR_KEYWORD
    ]
    attributes = [p for p in required if p.name not in operator.converters]
    inputs = [p for p in required if p not in attributes]
    for first, others in itertools.chain(zip(INPUTS, INPUTS), itertools.permutations(INPUTS, 2)):  # noqa: B905
        arrays = itertools.chain([first(0)], map(others, itertools.count(1)))
        args = []
        for parameter in inputs:
            is_list = parameter.annotation == "Sequence[Array]"
            count = 2 if is_list or parameter.kind is parameter.VAR_POSITIONAL else 1
            given = list(itertools.islice(arrays, count))
            args += [given] if is_list else given
        yield *args, {p.name: ATTRIBUTES.get(p.name) for p in attributes}


def sample_for(function, operator):
    if operator.name in SAMPLES:
        return SAMPLES[operator.name]
    for *args, options in candidates(operator):
        try:
            function(*args, **options)
        except Exception:
            continue
        return *args, options
    return None


BUILT_IN = {
    name: operator
    for name, operator in OPERATORS.items()
    if name == operator.name and name != "Custom"
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_operator(name, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "never")
    function = public(BUILT_IN[name], name, is_numpy=name.startswith("_npi"))
    sample = sample_for(function, BUILT_IN[name])
    assert sample is not None, "give this operator an entry in SAMPLES"
    check_op(function, sample, grad=False if STEERING.fullmatch(name) else None)
