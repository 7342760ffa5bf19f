"""Where the files of MXNet 2.0 word an operator differently from those of 1.9."""

from __future__ import annotations

from typing import Any

from opgraft._formats.literal import parse, spell

Attributes = dict[str, str]

_MOVED = """all any copy cumsum diag diagflat diagonal dot max min moveaxis prod repeat roll squeeze
    sum trace transpose"""
_NAMES = {f"_np_{name}": f"_npi_{name}" for name in _MOVED.split()}
# By operator, from 1.9's name for an attribute to 2.0's.
_KEYS = {"_npi_concatenate": {"axis": "dim"}, "_npi_pad": {"constant_value": "constant_values"}}
# 2.0 saves these under names that it cannot read itself.
_MISNAMED = {"decimal": "decimals", "is_ascend_s": "is_ascend"}
# 2.0 holds each of these numbers in three attributes, of which `value_type` picks one.
_TYPED = {
    "_npi_full": {"value": "{}_value"},
    "_npi_linspace": {"start": "start_{}", "stop": "stop_{}"},
}
_TYPES = ("int", "uint", "double")


def to_second(op: str, attrs: Attributes) -> tuple[str, Attributes]:
    """2.0's wording for a node in 1.9's."""
    keys = _KEYS.get(op, {})
    attrs = {keys.get(key, key): text for key, text in attrs.items()}
    if op == "_npi_full" and "value" in attrs:
        value = parse(attrs.pop("value"))
        kind = "double" if type(value) is float else "uint" if value >= 2**63 else "int"
        attrs |= {f"{each}_value": "0" for each in _TYPES}
        attrs |= {f"{kind}_value": spell(value + 0), "value_type": str(_TYPES.index(kind))}
    return _NAMES.get(op, op), attrs


def to_first(op: str, attrs: Attributes) -> Attributes:
    """The attributes of a node from either release, as 1.9 has them."""
    keys = {second: first for first, second in _KEYS.get(op, {}).items()}
    if op in ("_npi_around", "sort", "argsort"):
        keys = _MISNAMED
    attrs = {keys.get(key, key): text for key, text in attrs.items()}
    if op in _TYPED and "value_type" in attrs:
        kind = dict(enumerate(_TYPES))[int(attrs.pop("value_type"))]
        for name, pattern in _TYPED[op].items():
            texts = {each: attrs.pop(pattern.format(each)) for each in _TYPES}
            attrs[name] = spell(_as_type(kind, texts[kind]))
    return attrs


def _as_type(kind: str, text: str) -> Any:
    return float(text) if kind == "double" else int(text)
