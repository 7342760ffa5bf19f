"""The public names and signatures stay as `public_api.txt` has them."""

import ast
import difflib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import public_api
import pytest

import opgraft

PACKAGE = Path(opgraft.__file__).parent
PUBLIC_FILES = [
    path
    for path in sorted(PACKAGE.rglob("*.py"))
    if not any(p.startswith("_") and p != "__init__.py" for p in path.relative_to(PACKAGE).parts)
]

MINIATURE = """
[lib]
f(a, b=1, *, c=None)
g(x, /, *rest, **options)
Base(size)
Base.run(x, fast=True)
names of Base: shape
Child(size) < lib.Base, ValueError
short = lib.inner

[lib.inner]
from lib: f

[command tool]
--level store, nargs=None, default=1
--level=2
"""


@pytest.fixture(scope="module")
def present():
    """From a new process, since other tests add operators and redirect `mxnet`."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, public_api.__file__, "--print"]
    return subprocess.check_output(command, env=environment, text=True)


def test_nothing_public_has_gone_or_changed(present):
    broken = public_api.breaks(public_api.SNAPSHOT.read_text(), present)
    assert not broken, "\n".join(["These would break programs:", *broken])


def test_the_snapshot_has_every_addition(present):
    recorded = public_api.SNAPSHOT.read_text().splitlines()
    difference = list(difflib.unified_diff(recorded, present.splitlines(), lineterm="", n=0))
    advice = "Make these private, or promise them by running: python tests/public_api.py"
    assert not difference, "\n".join([advice, *difference[2:]])


def test_what_a_public_module_defines_is_in_its_all_or_has_an_underscore():
    modules, stray = public_api.public_modules(), []
    for path in PUBLIC_FILES:
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        module = modules[".".join(parts).removesuffix(".__init__")]
        for statement in ast.parse(path.read_text("utf-8")).body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                names = [statement.name]
            else:
                stored = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
                names = [n.id for n in stored if type(n.ctx) is ast.Store and n.id in vars(module)]
            unlisted = {name for name in names if not name.startswith("_")} - {*module.__all__}
            stray += [f"{module.__name__}.{name}" for name in sorted(unlisted)]
    assert stray == []


def test_pickles_name_classes_by_public_paths():
    values = [vars(m).get(n) for m in public_api.public_modules().values() for n in m.__all__]
    classes = {each for each in values if isinstance(each, type) and public_api.is_ours(each)}
    # A device has its own way of pickling, and errors are not stored.
    classes -= {opgraft.Device, opgraft.MXNetError}
    assert [each for each in classes if "._" in each.__module__] == []
    assert [each for each in classes if pickle.loads(pickle.dumps(each)) is not each] == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("f(a, b=1,", "f(a,", "lib.f lost the parameter b"),
        ("f(a, b=1,", "f(a, d=0, b=1,", "lib.inner.f no longer takes b as argument 2"),
        ("f(a, b=1, *,", "f(a, *, b=1,", "lib.f no longer takes b as argument 2"),
        ("f(a, b=1,", "f(a, /, b=1,", "lib.f no longer takes a as a keyword"),
        ("b=1", "b=2", "lib.f changed the default of b from 1 to 2"),
        ("c=None", "c", "lib.f changed the default of c from None to none"),
        ("c=None", "c=None, d", "lib.f requires the new parameter d"),
        ("*rest,", "y=0, *rest,", "lib.g takes the new parameter y from what went to *args"),
        (", **options", "", "lib.g lost **kwargs"),
        ("from lib: f", "", "lib.inner.f is gone"),
        ("names of Base: shape", "", "lib.Child.shape is gone"),
        ("short = lib.inner", "short = lib", "lib.short is no longer lib.inner"),
        (", ValueError", "", "lib.Child no longer derives from ValueError"),
        ("short =", "Child.run(x)\nshort =", "lib.Child.run lost the parameter fast"),
        ("--level=2", "", "command tool.--level=2 is gone"),
        ("default=1", "default=0", "command tool.--level was store, nargs=None, default=1, and"),
    ],
)
def test_a_break_is_named(old, new, message):
    broken = public_api.breaks(MINIATURE, MINIATURE.replace(old, new))
    assert any(each.startswith(message) for each in broken), broken


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("b=1,", "b=1, d=0,"),
        ("f(a,", "f(a=0,"),
        ("*, c=None", "c=None"),
        ("g(x, /", "g(y, /"),
        ("names of Base: shape", "names of Base: shape size"),
        ("from lib: f", "f(a, b=1, *, c=None, d=0)"),
        ("short =", "Child.run(x, fast=True, safe=True)\nshort ="),
    ],
)
def test_an_addition_is_no_break(old, new):
    assert old in MINIATURE
    assert public_api.breaks(MINIATURE, MINIATURE.replace(old, new)) == []
