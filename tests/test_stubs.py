"""Editors and type checkers know the operators, from stubs that agree with the table."""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest
from stubs import official

import opgraft

SOURCE = Path(opgraft.__file__).parents[1]
PROGRAM = Path(official.__file__).with_name("program.py")


def run(*arguments, folder):
    environment = {**os.environ, "PYTHONPATH": f"{SOURCE}{os.pathsep}{PROGRAM.parents[1]}"}
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_stubs_are_current(tmp_path):
    """In a process of its own, since other tests add operators."""
    done = run("stubs", "--check", folder=tmp_path)
    assert done.returncode == 0, done.stderr


def test_what_the_stubs_take_from_numpy_is_there():
    for namespace in {*official.FUNCTIONS, *official.OBJECTS, *official.MEMBERS}:
        module = importlib.import_module(namespace.replace("np", "opgraft.numpy"))
        lists = [official.MEMBERS.get(namespace, "")]
        for table in official.FUNCTIONS, official.OBJECTS:
            lists += table.get(namespace, {}).values()
        assert [name for name in " ".join(lists).split() if not hasattr(module, name)] == []


def mypy_complaints(folder):
    report = run(
        "mypy", "--strict", f"--cache-dir={os.devnull}", "program.py", folder=folder
    ).stdout
    return {int(line): text for line, text in re.findall(r"program.py:(\d+): error: (.*)", report)}


def pyright_complaints(folder):
    (folder / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard"}')
    report = run("basedpyright", "--outputjson", "--pythonpath", sys.executable, folder=folder)
    found = json.loads(report.stdout)["generalDiagnostics"]
    errors = [each for each in found if each["severity"] == "error"]
    return {each["range"]["start"]["line"] + 1: each["message"] for each in errors}


@pytest.mark.parametrize("complaints_in", [mypy_complaints, pyright_complaints])
def test_a_checker_finds_the_mistakes_and_nothing_else(complaints_in, tmp_path):
    text = PROGRAM.read_text()
    (tmp_path / "program.py").write_text(text)
    wrong = {n for n, line in enumerate(text.splitlines(), 1) if line.endswith("# wrong")}
    complaints = complaints_in(tmp_path)
    assert {line: said for line, said in complaints.items() if line not in wrong} == {}
    assert complaints.keys() == wrong


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("mx.", "jit"),
        ("mx.gluon.nn.", "Dense"),
        ("mx.np.", "tanh"),
        ("mx.np.", "linspace"),
        ("mx.np.linalg.", "svd"),
        ("mx.np.tanh(mx.np.ones(3)).sum().", "attach_grad"),
        ("mx.np.ones(3).grad.", "sum"),
        ("mx.npx.", "softmax"),
        ("mx.nd.contrib.", "box_nms"),
        ("mx.nd.sparse.", "retain"),
        ("mx.nd.ones(3).relu().", "asnumpy"),
        ("mx.nd.Convolution(num_f", "num_filter="),
        ("mx.sym.random.", "uniform"),
        ("mx.sym.relu(mx.sym.var('x')).", "infer_shape"),
    ],
)
def test_an_editor_completes(typed, name, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path.parent / "jedi"))
    project = jedi.Project(tmp_path, sys_path=[str(SOURCE), *sys.path])
    script = jedi.Script(
        f"import opgraft as mx\n{typed}", project=project, environment=jedi.InterpreterEnvironment()
    )
    assert name in [each.name for each in script.complete()]
