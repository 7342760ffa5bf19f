"""One operator as the text of a `def`, with the parameters that the gate adds to its own."""

import inspect
import re
from dataclasses import dataclass
from inspect import Parameter
from typing import get_args, get_origin

import numpy

from opgraft._core.array import Array
from opgraft._interface.manual.spelling import default_text, type_text
from opgraft._operators.conventions import is_worded

LENIENT = {
    r"int \| Sequence\[int\]": "Ints",
    "int|SupportsIndex": "Int",
    "float": "Real",
    "bool": "Flag",
}
UFUNCS = {("x", "dtype"): "UnaryUfunc", ("x1", "x2", "dtype"): "BinaryUfunc"}
POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD


@dataclass(frozen=True)
class Caller:
    """Whom an operator is called on."""

    result: str
    symbolic: bool = False
    is_method: bool = False


def accepted(annotation):
    text = type_text(annotation)
    for strict, lenient in LENIENT.items():
        text = re.sub(rf"\b({strict})(?!\w)", lenient, text)
    return text


def result_of(operator, caller):
    annotation = operator.signature.return_annotation
    if caller.symbolic or annotation in (Array, Array | numpy.generic, Parameter.empty):
        return caller.result
    has_named_parts = operator.name.startswith("_npi_linalg_")
    if get_origin(annotation) in (list, tuple) and not has_named_parts:
        parts = [{Array: caller.result, ...: "..."}.get(x, "Any") for x in get_args(annotation)]
        return f"{get_origin(annotation).__name__}[{', '.join(parts)}]"
    return {bool: "builtins.bool", int: "int", None: "None"}.get(annotation, "Any")


def declared(parameter, *, is_optional=False):
    star = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
    kind = accepted(parameter.annotation)
    if star:
        return f"{star}{parameter.name}: {kind}"
    if parameter.default is Parameter.empty:
        return f"{parameter.name}: {kind}" + " = ..." * is_optional
    if parameter.default is None and not kind.endswith(("None", "Any", "DTypeLike")):
        kind += " | None"
    return f"{parameter.name}: {kind} = {default_text(parameter.default)}"


def parameters_of(path, operator, caller):
    own = operator.signature.parameters
    has_other_order = is_worded(path, symbolic=caller.symbolic)
    # NumPy, or MXNet's wording, takes the calls that the operator has no parameter for.
    is_open = has_other_order or operator.otherwise is not None
    leading = [p for p in own.values() if p.kind in POSITIONAL][: 1 if has_other_order else None]
    named = [p for p in own.values() if p.kind in (*POSITIONAL, p.KEYWORD_ONLY)][len(leading) :]
    starred = {p.kind: declared(p) for p in own.values() if p not in (*leading, *named)}

    # A symbol makes variables for the inputs that are left out.
    needs_none = caller.symbolic and bool(operator.converters)
    first = [declared(p, is_optional=needs_none) for p in leading]
    if caller.is_method:
        first[:1] = [f"self: {caller.result}"]
    if marks := sum(p.kind is p.POSITIONAL_ONLY for p in leading):
        first.insert(marks, "/")

    keywords = [declared(p, is_optional=has_other_order) for p in named]
    common = {"ctx": "Device | None"} if "device" in own else {}
    has_rest = is_open or Parameter.VAR_KEYWORD in starred
    if not caller.symbolic and not is_open:
        common |= {"out": "Out", "name": "str | None"}
    keywords += [f"{name}: {kind} = None" for name, kind in common.items() if name not in own]

    star = starred.get(Parameter.VAR_POSITIONAL, "*args: Any" if is_open else "*" * bool(keywords))
    rest = "**kwargs: Any" if has_rest else "**naming: Unpack[Naming]" * caller.symbolic
    if star.startswith("*data:") or (star.startswith("*args:") and not is_open):
        rest = "**kwargs: Any"  # Inputs that are so many may come by any name.
    return ", ".join(filter(None, [*first, star, *keywords, rest]))


def summary(function):
    """The first paragraph of its docstring."""
    text = " ".join(inspect.getdoc(function).partition("\n\n")[0].split())
    return f'"""{text}"""'


def definition(name, path, operator, caller):
    """The lines that declare the operator at `path`, under `name`."""
    ufunc = UFUNCS.get(tuple(operator.signature.parameters))
    if ufunc and operator.otherwise is not None and not caller.is_method:
        return [f"{name}: {ufunc}", summary(operator.function)]
    head = f"def {name}({parameters_of(path, operator, caller)}) -> {result_of(operator, caller)}:"
    return [head, f"    {summary(operator.function)}"]


def maker_definition(name, function):
    """The same for a function that makes a symbol, and is no operator."""
    parameters = inspect.signature(function).parameters.values()
    listed = ", ".join(declared(each.replace(annotation=object)) for each in parameters)
    return [f"def {name}({listed}) -> Symbol:", f"    {summary(function)}"]
