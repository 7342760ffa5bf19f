"""What MXNet 1.9.1 and 2.0.0b1 export loads here, and gives their values and gradients."""

import json

import numpy
import pytest
from recorded import exported_cases as cases

import opgraft as mx

RECORDED = {
    f"{release}: {line}": recorded
    for release, lines in cases.load().items()
    for line, recorded in lines.items()
}
pytestmark = pytest.mark.usefixtures("interpreted_by_default")


@pytest.fixture(autouse=True)
def numpy_mode():
    mx.npx.set_np()


def assert_as_recorded(arrays, recorded, *, only_types=False):
    for array, (dtype, shape, values) in zip(arrays, recorded, strict=True):
        assert (array.dtype, array.shape) == (dtype, tuple(shape))
        if not only_types:
            numpy.testing.assert_allclose(array.asnumpy().ravel(), values, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("name", RECORDED)
def test_export_of_mxnet(name, tmp_path):
    recorded, path = RECORDED[name], tmp_path / "model-symbol.json"
    text = json.dumps(recorded["symbol"])
    for each in text, mx.sym.load_json(text).tojson():
        path.write_text(each)
        model, inputs = cases.imported(mx, path)
        found = cases.outputs(model, inputs)
        assert_as_recorded(found, recorded["outputs"], only_types="# random" in name)
    # Where MXNet has no gradient it gives zeros.
    known = [(at, each) for at, each in enumerate(recorded.get("gradients", ())) if any(each[2])]
    if known:
        found = cases.gradients(mx, model, inputs)
        assert_as_recorded([found[at] for at, _ in known], [each for _, each in known])
