"""Putting an operator's page together: its own words, its arguments, conventions and an example."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import Any

from opgraft._interface.manual.conventions import CONVENTIONS
from opgraft._interface.manual.examples import EXAMPLES
from opgraft._interface.manual.glossary import meaning
from opgraft._interface.manual.spelling import type_text
from opgraft._operators.table import OPERATORS, Operator

_STARS: dict[object, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
_EXAMPLES = {OPERATORS[name]: text for name, text in EXAMPLES.items()}


def document(function: Callable[..., Any], namespace: str, *, symbolic: bool = False) -> None:
    """Give the function of a built-in operator its page. Any other keeps its author's words."""
    operator: Operator = vars(function)["_operator"]
    if not (operator.is_built_in or operator in _EXAMPLES):
        return
    # The annotations name the core's types, which mean nothing to a caller.
    parameters = [p.replace(annotation=p.empty) for p in operator.signature.parameters.values()]
    vars(function)["__signature__"] = inspect.Signature(parameters)
    front_end = namespace.partition(".")[0]
    sections = {
        "Parameters": "\n".join(_parameter_lines(operator)),
        "Notes": CONVENTIONS["sym" if symbolic else front_end].strip(),
        "Examples": _EXAMPLES.get(operator, "").strip(),
    }
    parts = [f"{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items() if text]
    function.__doc__ = "\n\n".join([inspect.cleandoc(operator.function.__doc__ or ""), *parts])


def _parameter_lines(operator: Operator) -> Iterator[str]:
    for name, parameter in operator.signature.parameters.items():
        yield f"{_STARS.get(parameter.kind, '')}{name} : {type_text(parameter.annotation)}"
        if text := meaning(operator, name):
            yield f"    {text}"
