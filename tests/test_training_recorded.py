"""Metrics, iterators, stores and modules give what MXNet 1.9.1 gave."""

import gzip
import json

import pytest
from recorded.training_cases import CASES, RESULTS, plain

import opgraft as mx

RECORDED = json.loads(gzip.decompress(RESULTS.read_bytes()))


def assert_same(actual, expected):
    if isinstance(expected, list):
        assert isinstance(actual, list)
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-5)
    else:
        assert actual == expected


@pytest.mark.parametrize("name", CASES)
def test_program_matches_mxnet(name, tmp_path, interpreted_by_default):
    assert_same(plain(CASES[name](mx, tmp_path)), RECORDED[name])
