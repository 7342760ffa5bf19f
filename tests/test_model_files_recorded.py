"""Models that MXNet 1.9.1 and 2.0.0b1 exported, and the wording that each accepted from opgraft."""

import json

import pytest
from recorded import model_file_cases as cases
from support import assert_close

import opgraft as mx
from opgraft import gluon, np, sym

RESULTS = cases.load()
pytestmark = pytest.mark.usefixtures("interpreted_by_default")


@pytest.fixture(params=["1.9", "2.0"])
def release(request, monkeypatch):
    monkeypatch.setenv("OPGRAFT_DIALECT", "1.9")
    mx.set_dialect(request.param)
    mx.npx.set_np()
    yield request.param
    mx.set_dialect("1.9")


@pytest.mark.parametrize("name", cases.CASES)
def test_models_of_either_release_run_in_either_dialect(release, name):
    for recorded in RESULTS["1.9"][name], RESULTS["2.0"][name]:
        symbol = sym.load_json(json.dumps(recorded["symbol"]))
        for each in symbol, sym.load_json(symbol.tojson()):
            assert_close(each.eval(data=np.array(cases.X))[0], recorded["output"])


@pytest.mark.parametrize("name", cases.BOTH_WAYS)
def test_exports_are_worded_for_the_dialects_release(release, name, tmp_path):
    recorded, prefix = RESULTS[release][name], tmp_path / "model"
    _, symbol = cases.exported(mx, cases.CASES[name], prefix, traces_symbols=False)
    assert cases.wording(symbol) == recorded["accepted"]
    model = gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")
    assert_close(model(np.array(cases.X)), recorded["output"])


def test_group_norm_has_the_parameters_of_the_dialects_release(release):
    layer = gluon.nn.GroupNorm(2)
    layer.initialize()
    layer(np.ones((1, 6, 3)))
    assert layer.gamma.shape == {"1.9": (2,), "2.0": (6,)}[release]
