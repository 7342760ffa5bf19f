"""Finding the syntax tree that a function was compiled from."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import sys
import warnings
import weakref
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType

Definition = ast.FunctionDef | ast.Lambda

_vouched_for: weakref.WeakSet[CodeType] = weakref.WeakSet()


def codes_within(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions and classes which it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_within(constant)


def vouch_for(code: CodeType) -> None:
    """`code` was compiled from a tree that was found here."""
    _vouched_for.update(codes_within(code))


def definition_of(function: FunctionType) -> Definition | None:
    """None if there is no source, or if the file has been edited since it was imported."""
    code = function.__code__
    text = _text_of(function)
    if not text or (file := _parsed(text, code.co_filename)) is None:
        return None
    # pytest compiles its own version of `assert`, and a notebook compiles statement by statement.
    is_unchecked = "@pytest_ar" in function.__globals__ or _is_in_memory(code.co_filename)
    if not (is_unchecked or code in _vouched_for or file.holds(code)):
        return None
    found = [node for node in file.definitions.get(code.co_firstlineno, ()) if _fits(node, code)]
    if len(found) > 1:  # Several lambdas on a line: the innermost of those around its code.
        found = [node for node in found if _encloses(node, code)][-1:]
    return found[0] if found else None


def tree_of(function: FunctionType) -> ast.Module | None:
    """That of the function's whole file."""
    text = _text_of(function)
    file = _parsed(text, function.__code__.co_filename) if text else None
    return file.tree if file else None


class _File:
    def __init__(self, text: str, name: str) -> None:
        self.tree, self._name = ast.parse(text, name), name
        self.definitions: dict[int, list[Definition]] = {}  # By first line, outer ones first.
        for node in ast.walk(self.tree):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                first = [*getattr(node, "decorator_list", ()), node][0]
                self.definitions.setdefault(first.lineno, []).append(node)

    @functools.cached_property
    def _codes(self) -> set[CodeType]:
        with warnings.catch_warnings(action="ignore"):  # Importing it gave them already.
            return set(codes_within(compile(self.tree, self._name, "exec", dont_inherit=True)))

    def holds(self, code: CodeType) -> bool:
        return code in self._codes


@functools.lru_cache(64)
def _parsed(text: str, name: str) -> _File | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _File(text, name)
    except (SyntaxError, ValueError):
        return None


def _text_of(function: FunctionType) -> str:
    name, scope = function.__code__.co_filename, function.__globals__
    if name == "<string>" and "-c" in sys.orig_argv[:-1]:
        return sys.orig_argv[sys.orig_argv.index("-c") + 1]
    if name.startswith("<frozen "):
        name = str(scope.get("__file__"))
    if not _is_in_memory(name):
        linecache.checkcache(name)
    with suppress(OSError):  # Only `inspect` finds what was typed at Python 3.14's prompt.
        return "".join(linecache.getlines(name, scope) or inspect.findsource(function.__code__)[0])
    return ""


def _is_in_memory(name: str) -> bool:
    """Whether the source is in the line cache with no file's date, as a notebook's cell is."""
    entry = linecache.cache.get(name, ())
    return name != "<string>" and len(entry) > 1 and entry[1] is None


def _fits(node: Definition, code: CodeType) -> bool:
    given = node.args
    count = len(given.posonlyargs) + len(given.args)
    return getattr(node, "name", "<lambda>") == code.co_name and count == code.co_argcount


def _encloses(node: Definition, code: CodeType) -> bool:
    body = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [
        ((line, column), (last, past))
        for line, last, column, past in code.co_positions()
        if line and last and column is not None and past
    ]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)
