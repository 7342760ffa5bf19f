"""The table of how model files word a call."""

import json

import pytest

import opgraft as mx
from opgraft import sym
from opgraft._export.mxnet.nodes import operator_named
from opgraft._export.mxnet.table import _ROWS, wording_in_file, wording_of


def test_each_row_is_the_only_one_of_an_operator():
    for row in _ROWS:
        assert operator_named(row.ours).name == row.ours
        assert wording_of(row.ours) is row


def test_no_other_row_or_operator_hides_a_name_that_is_only_read():
    for row in _ROWS:
        assert all(wording_in_file(name) is row for name in (*row.also.split(), *row.reads))


def test_a_bound_is_not_saved_as_the_array_that_it_clips():
    clipped = sym.np.clip([1.0, 5.0], 2, sym.var("high").as_np_ndarray())
    (result,) = sym.load_json(clipped.tojson()).eval(high=mx.nd.array([3, 4]))
    assert result.asnumpy().tolist() == [2, 4]


def test_a_missing_attribute_is_named():
    graph = json.loads((sym.var("x").as_np_ndarray() + 1).tojson())
    del graph["nodes"][1]["attrs"]["scalar"]
    with pytest.raises(mx.MXNetError, match="needs the attribute 'scalar'"):
        sym.load_json(json.dumps(graph))
