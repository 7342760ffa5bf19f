"""The classic operators against what MXNet gave, forward and backward."""

import numpy
import pytest
from cells import cell
from recorded import classic_cases

import opgraft as mx
from opgraft import gluon

CASES = classic_cases.cases() + classic_cases.cases(classic_cases.DETECTION_CALLS)
CASES += classic_cases.cases(classic_cases.SECOND_CALLS)
RECORDED = classic_cases.recorded() | classic_cases.recorded(classic_cases.DETECTION_RESULTS)
RECORDED |= classic_cases.recorded(classic_cases.SECOND_RESULTS)


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.line for case in cases])


def first_calling(*names):
    return [next(case for case in CASES if case.line.startswith(f"F.{name}(")) for name in names]


each_case = each([case for case in CASES if type(case) is classic_cases.Case])
each_block = each([case for case in CASES if type(case) is classic_cases.BlockCase])


@pytest.fixture(autouse=True)
def interpreted_unless_asked(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "never")


class Block(gluon.HybridBlock):
    def __init__(self, case):
        super().__init__()
        self.function = eval(cell(case.source, "eval"), {})
        self.hybridize(strict=True)

    def hybrid_forward(self, F, *inputs):
        return self.function(F, *inputs)


def assert_as_recorded(case, results):
    for found, expected in zip(results, RECORDED[case.line], strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        numpy.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-5)


@each_case
def test_called_on_arrays(case, device):
    assert_as_recorded(case, case.results(mx))


@each_case
def test_replayed_in_a_hybridized_block(case):
    block = Block(case)
    case.run(mx, block)
    assert_as_recorded(case, case.run(mx, block))


@each(
    first_calling("BatchNorm", "LayerNorm", "Convolution", "Pooling", "SoftmaxOutput", "split")
    + first_calling("SequenceMask", "gather_nd", "pad", "round", "LeakyReLU", "RNN")
    + first_calling("contrib.box_nms", "contrib.MultiBoxTarget", "contrib.MultiBoxDetection")
    + first_calling("ROIPooling", "contrib.ROIAlign", "contrib.DeformableConvolution")
    + first_calling("contrib.Proposal", "contrib.RROIAlign", "contrib.hawkesll")
    + first_calling("contrib.quantized_fully_connected", "contrib.sldwin_atten_context")
)
def test_compiled(case, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    test_replayed_in_a_hybridized_block(case)


@each_case
def test_loaded_from_a_model_file(case):
    names = [f"input{number}" for number in range(len(case.inputs))]
    outputs = case(mx.sym, *map(mx.sym.var, names))
    symbol = mx.sym.load_json(outputs.tojson())
    graph, order = mx.nd.CachedOp(symbol), [names.index(name) for name in symbol.list_inputs()]
    assert_as_recorded(case, case.run(mx, lambda *inputs: graph(*(inputs[i] for i in order))))


@each_block
def test_block(case):
    assert_as_recorded(case, case.results(mx))


@each_block
def test_hybridized_block(case):
    assert_as_recorded(case, case.results(mx, hybridize=True, code=cell(case.maker, "eval")))
