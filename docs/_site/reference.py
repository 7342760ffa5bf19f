"""The API reference, as a Markdown page for each public module.

Operators are made at run time from a table, so this reads the live modules and not their source.
"""

import functools
import importlib
import inspect
import re
import sys
import textwrap
from html import escape
from pathlib import Path

import numpy

import opgraft

# What several modules offer is described in the first of these, or else in the one nearest the top.
FIRST = ["numpy", "ndarray", "numpy_extension", "symbol", "autograd", "gluon", "gluon.nn", "onnx"]
INTRODUCTION = """# API reference

These pages are made from the modules themselves. After `import opgraft as mx`, `mx.np` is
`opgraft.numpy`, `mx.npx` is `numpy_extension`, `mx.nd` is `ndarray` and `mx.sym` is `symbol`.

| Module | Holds |
|---|---|
"""


def pages():
    """The text of each page, by its path in the site."""
    modules, homes = _public_modules(), {}
    found = {f"api/{name}.md": _page(module, homes) for name, module in modules.items()}
    rows = [f"| [`{name}`]({name}.md) | {_summary(modules[name])} |\n" for name in sorted(modules)]
    return {"api/index.md": INTRODUCTION + "".join(rows), **found}


def navigation(paths):
    """The pages, with those of each package together."""
    groups = {}
    for name in sorted({Path(path).stem for path in paths} - {"index"}):
        short = name.removeprefix("opgraft.")
        groups.setdefault(short.partition(".")[0], []).append({short: f"api/{name}.md"})
    first = groups.pop("opgraft")
    rest = [group[0] if len(group) == 1 else {top: group} for top, group in groups.items()]
    return [{"Modules": "api/index.md"}, *first, *rest]


def _public_modules():
    package = Path(opgraft.__file__).parent
    for file in sorted(package.rglob("*.py")):
        name = ".".join(file.relative_to(package.parent).with_suffix("").parts)
        if "._" not in (name := name.removesuffix(".__init__")):
            importlib.import_module(name)
    # Some are made by their parent, and have no file.
    names = {
        name
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == "opgraft" and "._" not in name and module.__name__ == name
    }
    order = ["opgraft", *(f"opgraft.{name}" for name in FIRST)]
    order += sorted(names, key=lambda name: (name.count("."), "contrib" in name, name))
    return {name: sys.modules[name] for name in order}


def _page(module, homes):
    """`homes` has the link to whatever is described already, and gains what is described here."""
    sections = []
    lists = {"Modules": [], "Described elsewhere": [], "Constants": [], "As in NumPy or Python": []}
    for name in sorted(module.__all__, key=lambda name: (name.lower(), name)):
        value = getattr(module, name)
        if name.startswith("_"):
            continue
        if inspect.ismodule(value):
            is_public = _is_ours(value.__name__) and "._" not in value.__name__
            lists["Modules"].append(
                f"[`{name}`]({value.__name__}.md)" if is_public else f"`{name}`"
            )
        elif not callable(value):
            lists["Constants"].append(f"`{name}`")
        elif _is_foreign(name, value):
            lists["As in NumPy or Python"].append(f"`{name}`")
        elif (key := _identity(name, value)) in homes:
            lists["Described elsewhere"].append(f"[`{name}`]({homes[key]})")
        else:
            homes[key] = f"{module.__name__}.md#{name}"
            sections.append(f"## `{name}` {{#{name}}}\n\n<div>{_entry(name, value)}</div>")
    listed = [f"**{title}:** {', '.join(names)}" for title, names in lists.items() if names]
    heading = f"# `{module.__name__}`\n\n<div>{_html(inspect.getdoc(module))}</div>"
    return "\n\n".join([heading, *listed, *sections]) + "\n"


def _is_ours(module_name):
    return str(module_name).partition(".")[0] == "opgraft"


def _is_foreign(name, value):
    if inspect.isclass(value):
        return not _is_ours(value.__module__)
    theirs = (getattr(each, name, None) for each in (numpy, numpy.linalg, numpy.fft, numpy.random))
    text = inspect.getdoc(value)
    return bool(text) and any(each is not None and inspect.getdoc(each) == text for each in theirs)


def _identity(name, value):
    """An operator is another function in each namespace, but reads the same in all."""
    text = inspect.getdoc(value)
    return value if inspect.isclass(value) or not text else (name, _signature(value), text)


def _entry(name, value):
    parts = [
        f"<pre><code>{escape(_call(name, value), quote=False)}</code></pre>",
        _html(inspect.getdoc(value)),
    ]
    if inspect.isclass(value):
        if bases := [each.__name__ for each in value.__mro__[1:] if each in _listed_classes()]:
            parts.append(_html("Has the members of " + ", ".join(f"`{b}`" for b in bases) + "."))
        parts += ["<dl>", *(_member(value, member) for member in _members(value)), "</dl>"]
    return "".join(parts)


@functools.cache
def _listed_classes():
    """Those that have a section of their own."""
    values = (getattr(each, name) for each in _public_modules().values() for name in each.__all__)
    return {value for value in values if inspect.isclass(value) and _is_ours(value.__module__)}


def _members(cls):
    """Its own, and those of the bases that have no section."""
    listed = [base for base in cls.__mro__[1:] if base in _listed_classes()]
    owners = [
        owner
        for owner in cls.__mro__
        if _is_ours(owner.__module__) and not any(issubclass(base, owner) for base in listed)
    ]
    return sorted({name for owner in owners for name in vars(owner) if not name.startswith("_")})


def _member(cls, name):
    value = getattr(cls, name, None)
    if inspect.isroutine(value) and callable(value):
        takes_self = inspect.isfunction(inspect.getattr_static(cls, name))
        title = name + _signature(value, takes_self)
        text = None if _is_foreign(name, value) else inspect.getdoc(value)
    else:
        title, text = name, inspect.getdoc(value) if hasattr(value, "__get__") else None
    return f"<dt><code>{escape(title)}</code></dt><dd>{_html(text)}</dd>"


def _call(name, value):
    return textwrap.fill(name + _signature(value), 80, subsequent_indent="    ")


def _signature(value, takes_self=False):
    """Without annotations, most of which name internal types."""
    try:
        parameters = list(inspect.signature(value).parameters.values())
    except ValueError:  # It is written in C.
        return "(...)"
    if takes_self and parameters and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        del parameters[0]
    text = str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
    text = re.sub(r"<(?:class '|module '|function )([\w.]+)[^>]*>", r"\1", text)
    return re.sub(r"<[^<>]* at 0x\w+>", "...", text)


def _summary(module):
    return (inspect.getdoc(module) or "").partition("\n")[0].replace("|", r"\|")


def _html(docstring):
    """Prose is filled. Examples, lists, tables and whatever is indented keep their lines."""
    parts = []
    for paragraph in filter(str.strip, re.split(r"\n\s*\n", docstring or "")):
        text = escape(paragraph, quote=False)
        if re.search(r"^(\s|>>>|[-|*] |---|```)", paragraph, re.MULTILINE):
            parts.append(f"<pre><code>{text}</code></pre>")
        else:
            parts.append(
                "<p>" + re.sub(r"(`+)(.+?)\1", r"<code>\2</code>", text, flags=re.S) + "</p>"
            )
    return "".join(parts)
