"""The functions whose results are integers, booleans or steps, and so have a zero gradient."""

from __future__ import annotations

from opgraft._graft.numpy.families.registry import Known, models


@models(
    "step",
    """allclose argpartition argwhere array_equal array_equiv bartlett bitwise_count
    diag_indices diag_indices_from digitize fix gcd indices isclose iscomplex isin
    isneginf isposinf isreal ix_ lcm lexsort mgrid ogrid nanargmax nanargmin packbits
    ravel_multi_index searchsorted signbit spacing tri tril_indices tril_indices_from triu_indices
    triu_indices_from unpackbits unravel_index around round""",
)
def constant(known: Known, *_args: object, **_kwargs: object) -> object:
    return known.result
