"""Making as much of `world.py` as a program can reach, anew for each of its lives."""

import ast
import functools
import re
from pathlib import Path
from typing import NamedTuple

_PATH = Path(__file__).with_name("world.py")
# What is compared after each call, as far as the world has it.
_STATE = """scale; count; flag; name; maybe; weights; grid; row; table; arrays; nested; history
    pair; sorted(tags); list(queue); dict(seen); dict(defaults); library.level; Base.rate
    slotted.depth; get(); helper.extra; alias is history; vars(options)
    vars(config); vars(model)"""


class _Statement(NamedTuple):
    code: object
    defined: frozenset
    used: frozenset


def names_in(text):
    return frozenset(re.findall(r"\w+", text))


def _defined_by(node):
    if isinstance(node, ast.Import):
        return {alias.asname or alias.name for alias in node.names}
    if isinstance(node, ast.Assign):
        return {x.id for x in ast.walk(node.targets[0]) if isinstance(x, ast.Name)}
    return {node.name}


@functools.cache
def _statements():
    _docstring, *nodes = ast.parse(_PATH.read_text()).body
    codes = (compile(ast.Module([node], []), str(_PATH), "exec") for node in nodes)
    used = (frozenset(x.id for x in ast.walk(node) if isinstance(x, ast.Name)) for node in nodes)
    return list(map(_Statement, codes, map(frozenset, map(_defined_by, nodes)), used))


@functools.cache
def _needs():
    """For each name, the positions of the statements that it takes."""
    statements = _statements()

    def positions(name, met):
        found = {i for i, x in enumerate(statements) if name in x.defined}
        others = {other for i in found for other in statements[i].used} - met
        return found.union(*(positions(other, met | others) for other in others))

    return {name: positions(name, {name}) for x in statements for name in x.defined}


@functools.cache
def _observations():
    texts = (text.strip() for text in re.split("[;\n]", _STATE))
    return [(names_in(x) & _needs().keys(), compile(x, "<state>", "eval")) for x in texts]


class World:
    def __init__(self, names):
        positions = sorted(set().union(*(_needs().get(name, ()) for name in names)))
        self._statements = [_statements()[position] for position in positions]
        self.names = frozenset().union(*(x.defined for x in self._statements))
        self._observed = [code for needs, code in _observations() if needs <= self.names]

    def new_scope(self):
        scope = {"__name__": "__main__"}
        for statement in self._statements:
            exec(statement.code, scope)
        return scope

    def state(self, scope):
        return [eval(code, scope) for code in self._observed]


def known_names(text):
    return names_in(text) & _needs().keys()
