"""Whatever a name holds, it cannot add a line, steer a terminal or become markup."""

import numpy
import pytest

import opgraft as mx
from opgraft.cli import main

ODD, SHOWN = "a\nb\x1b[2J\u202e", r"a\nb\x1b[2J\u202e"


@pytest.mark.parametrize(
    ("name", "quoted"),
    [
        ("<b>x</b>", '"<b>x</b>"'),
        ("x\\", r'"x\\"'),
        (r"\N\"", r'"\\N\\\""'),
        ("&lt;", '"&amp;lt;"'),
        ("x:0", '"x:0"'),
        ("x\ny", r'"x\\ny"'),
    ],
)
def test_a_drawing_quotes_names_and_its_title(name, quoted):
    source = mx.viz.plot_network(mx.sym.relu(mx.sym.var(name)), title=name).source
    assert source.startswith(f"digraph {quoted} {{")
    assert f"label={quoted}" in source
    assert "n1 -> n0 " in source


def test_a_name_makes_no_fields_in_a_record():
    drawing = mx.viz.plot_network(mx.sym.var("a|<b>"), node_attrs={"shape": "record"})
    assert r'label="a\|\<b\>"' in drawing.source


def test_summaries_escape_names(capsys):
    mx.viz.print_summary(mx.sym.relu(mx.sym.var(ODD), name="слой"))
    printed = capsys.readouterr().out
    assert printed.count(SHOWN) == 2
    assert "слой(relu)" in printed
    type(ODD, (mx.gluon.nn.Flatten,), {})().summary(mx.nd.ones((1, 2)))
    assert SHOWN in capsys.readouterr().out


def test_commands_escape_names(tmp_path, capsys):
    model, data = str(tmp_path / "m"), str(tmp_path / "x.npy")
    mx.sym.relu(mx.sym.var(ODD), name=ODD + "r").save(f"{model}-symbol.json")
    numpy.save(data, numpy.ones(2))
    for arguments, status in [
        (["inspect", model], 0),
        (["predict", model, data], 0),
        (["predict", model, data, data], 1),
        (["inspect", model + ODD], 1),
    ]:
        assert main(arguments) == status
        printed = "".join(capsys.readouterr())
        assert SHOWN in printed
        assert all(line.isprintable() for line in printed.split("\n"))
