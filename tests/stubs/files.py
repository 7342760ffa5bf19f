"""The text of each stub.

A module with a source file imports its stub from `opgraft._stubs`, so that the source is checked
too. A module that its parent makes has its stub where its source would be.
"""

import re
import sys
import textwrap
from pathlib import Path
from types import FunctionType, ModuleType

import numpy

import opgraft
from opgraft._interface import methods
from opgraft._operators.conventions import CONSTANTS, FORMER_FUNCTIONS, is_worded
from opgraft._operators.lookup import OFFERED
from opgraft._operators.table import NAMESPACES
from stubs import official
from stubs.definitions import Caller, definition, maker_definition

PACKAGE = Path(opgraft.__file__).parent
HEADING = "# Written by tests/stubs from the table of operators. Do not edit.\n"
UNFORMATTED = "# fmt: off\n# ruff: noqa\n"  # A line for each signature keeps the files short.
IMPORTS = {
    "collections.abc": "Callable Sequence",
    "typing": "Any Literal TypeAlias TypeVar Unpack",
    "opgraft._core.device": "Device",
    "opgraft._interface.arrays": "NDArray ndarray",
    "opgraft._interface.methods": "ArrayOrSymbol",
    "opgraft._interface.symbol": "NumpySymbol Symbol",
    "opgraft._stubs.functions": "BinaryUfunc Indexer UnaryUfunc",
    "opgraft._stubs.likes": "ArrayLike DTypeLike Flag Int Ints Naming Out Real",
}
CONSTANT_TYPES = {type(None): "None", float: "float", list: "list[dtype[Any]]"}


def public_modules():
    """Each module that offers operators, with its namespace. Those that others borrow lead."""
    for name in "ndarray", "random", "symbol":
        getattr(opgraft, name)
    offered = [(each["__name__"], space) for space in OFFERED for each in OFFERED[space]]
    public = [(sys.modules[name], space) for name, space in offered if "._" not in name]
    return sorted(public, key=lambda pair: pair[0].__name__)


def has_source(module):
    return "__file__" in vars(module)


def children_of(module):
    """The public modules that it makes, by each of their names."""
    return {
        name: value
        for name, value in sorted(vars(module).items())
        if isinstance(value, ModuleType) and not has_source(value) and not name.startswith("_")
    }


def stub_name(module):
    parts = module.__name__.split(".")[1:]
    return f"opgraft._stubs.{'_'.join(parts)}" if has_source(module) else module.__name__


def file_of(module):
    parts = stub_name(module).split(".")[1:]
    is_package = not has_source(module) and children_of(module)
    return PACKAGE.joinpath(*parts, *["__init__"] * bool(is_package)).with_suffix(".pyi")


def own_members(module):
    """What was put in the module by hand."""
    return {
        name: value
        for name, value in sorted(vars(module).items())
        if not name.startswith("_")
        and not isinstance(value, ModuleType)
        and not hasattr(value, "_operator")
    }


def exported(home, names):
    rows = textwrap.wrap(", ".join(f"{name}\0as\0{name}" for name in names), 96)
    rows = [row.replace("\0", " ") for row in rows]
    if len(rows) == 1:
        return [f"from {home} import {rows[0]}"]
    return [f"from {home} import (", *(f"    {row}" for row in rows), ")"] if rows else []


def constant(name):
    return f"{name}: {CONSTANT_TYPES[type(CONSTANTS[name])]}"


def given_members(module):
    """What it holds besides operators, where a checker cannot see that in its source."""
    lines = []
    if not has_source(module):
        members = own_members(module)
        lines += [constant(name) for name in members if name in CONSTANTS]
        others = [name for name in members if name not in CONSTANTS]
        homes = {n: "numpy" if hasattr(numpy, n) else members[n].__module__ for n in others}
        for home in sorted({*homes.values()}):
            lines += exported(home, [name for name in homes if homes[name] == home])
    elif module is opgraft.symbol:
        for name, member in own_members(module).items():
            lines += maker_definition(name, member) if isinstance(member, FunctionType) else []
    for name, child in children_of(module).items():
        home, _, last = child.__name__.rpartition(".")
        lines += exported(home, [name]) if name == last else [f"{name} = {last}"]
    return lines + ["_internal: Any"] * (not has_source(module) and "_internal" in vars(module))


def names_in(table, namespace):
    """The pairs of a name and its type, in one of the tables of `official`."""
    kinds = table.get(namespace, {})
    return sorted((name, kind) for kind, names in kinds.items() for name in names.split())


def official_lines(namespace):
    lines = exported(namespace.replace("np", "numpy"), official.MEMBERS.get(namespace, "").split())
    lines += [f"{name}: {kind}" for name, kind in names_in(official.OBJECTS, namespace)]
    for name, kind in names_in(official.FUNCTIONS, namespace):
        lines.append(f"def {name}(*args: Any, **kwargs: Any) -> {kind}: ...")
    return lines + [constant(name) for name in CONSTANTS if namespace == "np"]


def operators_in(namespace):
    table = dict(NAMESPACES[namespace])
    if namespace == "np":
        listed = dict(names_in(official.FUNCTIONS, namespace))
        former = {old: new for old, new in FORMER_FUNCTIONS.items() if old not in listed}
        table |= {old: table[new] for old, new in former.items()}
    return dict(sorted(table.items()))


def operator_lines(module, namespace, declared):
    """`declared` says where each operator has a `def` already, and learns of the new ones."""
    symbolic = module.__name__.startswith("opgraft.symbol")
    result = "Symbol" if symbolic else "ndarray" if namespace.startswith("np") else "NDArray"
    caller, here, taken = Caller(result, symbolic), stub_name(module), own_members(module)
    lines, borrowed = [], {}
    for name, operator in operators_in(namespace).items():
        if name in taken or name.startswith("_"):
            continue
        path = f"{namespace}.{name}"
        places = declared.setdefault((operator, caller, is_worded(path, symbolic=symbolic)), [])
        if home := next((home for home, known in places if known == name), None):
            borrowed.setdefault(home, []).append(name)
        elif twin := next((known for home, known in places if home == here), None):
            lines.append(f"{name} = {twin}")
        else:
            lines += definition(name, path, operator, caller)
        places.append((here, name))
    imports = [line for home, names in borrowed.items() for line in exported(home, names)]
    return imports + official_lines(namespace) + lines


def numpy_symbol_lines(module, namespace):
    """Programs reach these through `F`, which has no type, so their names are enough."""
    fallbacks = names_in(official.FUNCTIONS, namespace) + names_in(official.OBJECTS, namespace)
    names = {*operators_in(namespace), *dict(fallbacks)} - {*own_members(module)}
    kinds = {name: "Indexer" for name, kind in fallbacks if kind == "Indexer"}
    rows = [f"{name}: {kinds.get(name, '_Operator')}" for name in sorted(names)]
    return ["_Operator: TypeAlias = Callable[..., NumpySymbol]", *rows]


def class_lines(name, namespace):
    caller = Caller("_Own", is_method=True)
    lines = [
        f"class {name}(ArrayOrSymbol):",
        "    # Unlike its base it lists every method, so that a misspelling is an error.",
        "    __getattr__: None  # type: ignore[assignment, misc]",
    ]
    for method in methods.FLUENT[namespace].split():
        path = f"{namespace}.{method}"
        if operator := NAMESPACES[namespace].get(method):
            lines += [f"    {line}" for line in definition(method, path, operator, caller)]
        else:
            kind = dict(names_in(official.FUNCTIONS, namespace))[method].replace("ndarray", "_Own")
            lines.append(f"    def {method}(self: _Own, *args: Any, **kwargs: Any) -> {kind}: ...")
    for method in methods.operator_methods(namespace):
        # `object` declares that these give a bool.
        excuse = "  # type: ignore[override]" * (method in ("__eq__", "__ne__"))
        lines.append(f"    def {method}(self: _Own, other: object) -> _Own: ...{excuse}")
    return lines


def text_of(lines):
    """A file of these lines, after the imports that they need."""
    body = "\n".join(lines)
    words = set(re.findall(r"\w+", re.sub(r'""".*"""', "", body)))
    needed = {home: [n for n in names.split() if n in words] for home, names in IMPORTS.items()}
    imports = ["import builtins"] * ("builtins" in words)
    imports += [f"from {home} import {', '.join(names)}" for home, names in needed.items() if names]
    return HEADING + UNFORMATTED + "\n".join([*imports, "", body, ""])


def stubs():
    """The text of each stub, by its path."""
    own = '_Own = TypeVar("_Own")  # jedi takes `Self` for the class that declares the method.'
    classes = [
        own,
        "",
        *class_lines("NumpyOperators", "np"),
        "",
        *class_lines("ClassicOperators", "nd"),
    ]
    texts, declared = {PACKAGE / "_stubs" / "methods.pyi": text_of(classes)}, {}
    for module, namespace in public_modules():
        if module.__name__.startswith("opgraft.symbol.numpy"):
            lines = numpy_symbol_lines(module, namespace)
        else:
            lines = operator_lines(module, namespace, declared)
        texts[file_of(module)] = text_of(given_members(module) + lines)
    return texts


def written():
    """The same, as the package has them now."""
    texts = {path: path.read_text("utf-8") for path in PACKAGE.rglob("*.pyi")}
    return {path: text for path, text in texts.items() if text.startswith(HEADING)}
