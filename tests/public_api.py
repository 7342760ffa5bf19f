"""Lists what is public, and compares that with the snapshot in `public_api.txt`.

    python tests/public_api.py           # records additions in the snapshot; refuses a break
    python tests/public_api.py --print   # prints the listing instead

The listing has a section for each module, with lines of these kinds:

    name(x, axis=0)           a function or a method; a default with no short spelling is ...
    Name(x) < path, path      a class with its bases, followed by the members that they lack
    name = path               another name of a module or a class
    from module: name name    the same as in that module
    names of Name: name name  constants, properties, protocols, and functions with NumPy's signature
"""

import argparse
import ast
import importlib
import inspect
import itertools
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import numpy

import opgraft
from opgraft import cli
from opgraft._graft.numpy.operators import MODULES, official_names
from opgraft._operators.conventions import CONSTANTS, FORMER_FUNCTIONS
from opgraft._operators.table import NAMESPACES, OPERATORS
from opgraft.compat import _layout

SNAPSHOT = Path(__file__).with_suffix(".txt")
HEADING = "# What every later release keeps. Written and explained by tests/public_api.py.\n"
# Special methods, less the machinery, some of which a version of Python adds by itself.
PROTOCOL = re.compile(
    r"__(?!init|new|post_init|subclasshook|class_getitem|replace|getnewargs|repr|[gs]etstate"
    r"|reduce|setattr|delattr|annotate)\w+__"
)


def public_modules():
    """By name, parents first. Some are made by their parent and have no file."""
    found = {}
    for file in sorted(Path(opgraft.__file__).parent.rglob("*.py")):
        parts = file.relative_to(Path(opgraft.__file__).parents[1]).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        if "._" not in name:
            importlib.import_module(name)
    for name, module in sorted(sys.modules.items()):
        if name.partition(".")[0] == "opgraft" and "._" not in name and module.__name__ == name:
            found[name] = module
    return found


def own_names(module):
    """Its public names, less those that are there only because the installed NumPy has them."""
    namespace = re.sub(r"^opgraft\.(symbol\.)?numpy\b", "np", module.__name__)
    if namespace not in MODULES:
        return sorted(module.__all__)
    own = {*NAMESPACES[namespace], *FORMER_FUNCTIONS, *CONSTANTS}
    own.update(name for name, value in vars(module).items() if is_ours(value))
    return sorted({*module.__all__} - ({*official_names(namespace)} - own))


def is_ours(value):
    if is_fallback(value):
        return False
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(home).startswith("opgraft") and not hasattr(value, "_function")


def is_fallback(value):
    return inspect.isfunction(value) and getattr(
        vars(value).get("_operator"), "name", ""
    ).startswith("numpy.")


def spelled(default):
    """A default as an expression that is the same in every process."""
    if isinstance(default, tuple | list):
        return repr(type(default)(map(Verbatim, map(spelled, default))))
    if default is None or type(default) in (bool, int, float, str, dict):
        return repr(default)
    if isinstance(default, numpy.dtype | opgraft.Device):
        return str(default)
    if hasattr(default, "__name__"):
        return default.__name__.strip("<>").replace("lambda", "function")
    if settings := getattr(default, "_kwargs", None):  # An initializer.
        return f"{type(default).__name__}(**{settings})"
    return "..."


class Verbatim(str):
    __repr__ = str.__str__


def signature_of(function, *, is_bound=False):
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Written in C.
        return ""
    if is_bound and parameters and parameters[0].kind is not parameters[0].VAR_POSITIONAL:
        del parameters[0]
    bare = [
        each.replace(
            annotation=each.empty,
            default=each.empty if each.default is each.empty else Verbatim(spelled(each.default)),
        )
        for each in parameters
    ]
    return str(inspect.Signature(bare))


def members_of(cls):
    """The description of each member that opgraft gave a class, inherited or not."""
    members = {}
    for owner in filter(is_ours, reversed(cls.__mro__)):
        for name, raw in vars(owner).items():
            if not name.startswith("_"):
                member = getattr(cls, name, None)
                is_plain = isinstance(raw, staticmethod | classmethod)
                is_method = inspect.isroutine(member) and callable(member)
                has_own = is_method and not is_fallback(member)
                members[name] = signature_of(member, is_bound=not is_plain) if has_own else ""
            elif PROTOCOL.fullmatch(name) and inspect.isfunction(getattr(cls, name, None)):
                members[name] = ""
    return members


def constructor_of(cls):
    makers = (vars(owner).get(name) for owner in cls.__mro__ for name in ("__init__", "__new__"))
    maker = next(filter(None, makers))
    maker = getattr(maker, "__func__", maker)
    return signature_of(maker, is_bound=True) if inspect.isfunction(maker) else "(*args)"


def class_lines(cls, name, homes):
    known = [base for base in cls.__mro__[1:-1] if base in homes or base.__module__ == "builtins"]
    bases = [base for base in known if not any(base in other.__mro__[1:] for other in known)]
    paths = ", ".join(homes.get(base, base.__name__) for base in bases)
    yield f"{name}{constructor_of(cls)}{paths and ' < '}{paths}"
    inherited = {}
    for base in reversed(bases):
        inherited |= members_of(base)
    for member, description in sorted(members_of(cls).items()):
        if inherited.get(member) != description:
            yield f"{name}.{member}{description}"


def python_sections():
    contents = {
        path: {name: getattr(module, name) for name in own_names(module)}
        for path, module in public_modules().items()
    }
    # Users meet this class's methods, whatever its name.
    contents["opgraft.symbol.numpy"]["_Symbol"] = opgraft.symbol.numpy._Symbol
    homes, first = {}, {}
    for path in sorted(contents, key=lambda path: (path.count("."), path)):
        for name, value in contents[path].items():
            if isinstance(value, type) and is_ours(value):
                homes.setdefault(value, f"{path}.{name}")
    for path, values in contents.items():
        lines, shared = [], {}
        for name, value in values.items():
            if isinstance(value, ModuleType):
                is_child = value.__name__ == f"{path}.{name}"
                lines += [] if is_child else [f"{name} = {value.__name__}"]
            elif isinstance(value, type) and value in homes:
                home, _, first_name = homes[value].rpartition(".")
                if first_name != name:
                    lines.append(f"{name} = {homes[value]}")
                elif home != path:
                    shared.setdefault(home, []).append(name)
                else:
                    lines += class_lines(value, name, homes)
            else:
                has_signature = callable(value) and (is_ours(value) or hasattr(value, "func"))
                line = name + (signature_of(value) if has_signature else "")
                if (home := first.setdefault(line, path)) != path and has_signature:
                    shared.setdefault(home, []).append(name)
                else:
                    lines.append(line)
        for home, names in shared.items():
            lines += [f"from {home}: {row}" for row in textwrap.wrap(" ".join(names), 80)]
        yield path, lines


def redirect_sections():
    lines = []
    for path, files in (_layout._SOURCE_FILES | _layout._LATE_SOURCE_FILES).items():
        lines += [f"{path}.{file}" for file in files.split()]
    for path, names in _layout._BORROWED.items():
        lines += [f"{path}.{name}" for name in names]
    yield "mxnet", sorted(lines)


def command_sections(parser, command="opgraft"):
    lines, inner, positions = [], [], itertools.count(1)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, each in action.choices.items():
                inner += command_sections(each, f"{command} {name}")
            continue
        kind = type(action).__name__.strip("_").removesuffix("Action").lower()
        description = f"{kind}, nargs={action.nargs}, default={action.default}"
        description = kind if action.default is argparse.SUPPRESS else description
        for flag in action.option_strings or [f"argument-{next(positions)}"]:
            lines.append(
                f"{flag} {description}{', required' * (action.required and '-' in flag[0])}"
            )
            lines += [f"{flag}={choice}" for choice in action.choices or ()]
    return [(f"command {command}", lines), *inner]


def other_sections():
    sources = Path(opgraft.__file__).parent.rglob("*.py")
    code = "".join(path.read_text("utf-8") for path in sources)
    yield "environment", sorted(set(re.findall(r'"((?:OPGRAFT|MXNET)_[A-Z_]+)"', code)))
    # A file names an operator and its attributes, even where no public function does.
    tables = [table for namespace, table in NAMESPACES.items() if "._" not in namespace]
    pinned = {operator for table in tables for operator in table.values()}
    lines = [
        name + ("" if operator in pinned else signature_of(operator.function))
        for name, operator in sorted(OPERATORS.items())
    ]
    yield "operators in files", lines


def packed(lines):
    """The lines, with the bare names of each owner gathered after its last line."""
    rows, bare = [], {}
    for line in lines:
        if re.fullmatch(r"[\w.]+", line):
            owner, _, name = line.rpartition(".")
            bare.setdefault(owner, []).append(name)
        else:
            rows.append(line)
    for owner, names in bare.items():
        own = [n for n, row in enumerate(rows, 1) if row.startswith((f"{owner}(", f"{owner}."))]
        place, start = max(own, default=len(rows)), f"names{owner and ' of '}{owner}: "
        rows[place:place] = textwrap.wrap(
            " ".join(names), 100, initial_indent=start, subsequent_indent=start
        )
    return rows


def listing():
    sections = itertools.chain(
        python_sections(), redirect_sections(), command_sections(cli._parser()), other_sections()
    )
    texts = ("\n".join([f"\n[{title}]", *packed(lines), ""]) for title, lines in sections)
    return HEADING + "".join(texts)


def entries(text):
    """A listing as a dict from each full path to its description."""
    found, section = {}, ""
    for line in text.splitlines():
        if line.startswith("["):
            section = line.strip("[]")
            found[section] = ""
        elif shared := re.fullmatch(r"from (\S+): (.*)", line):
            found |= {f"{section}.{name}": f"= {shared[1]}.{name}" for name in shared[2].split()}
        elif bare := re.fullmatch(r"names(?: of (\S+))?: (.*)", line):
            owner = f"{section}.{bare[1]}" if bare[1] else section
            found |= {f"{owner}.{name}": "" for name in bare[2].split()}
        elif line and not line.startswith("#"):
            name, description = re.fullmatch(r"([^ (]+) ?(.*)", line).groups()
            found[f"{section}.{name}"] = description
    return found


class Api:
    """Answers for a listing's entries, following its other names and its inheritance."""

    def __init__(self, text):
        self.entries, self.children = entries(text), {}
        self.sections = set(re.findall(r"^\[(.*)\]$", text, re.MULTILINE))
        for path in self.entries:
            parent, _, name = path.rpartition(".")
            self.children.setdefault(parent, []).append(name)

    def home(self, path):
        description = self.entries.get(path, "")
        return self.home(description[2:]) if description.startswith("= ") else path

    def description(self, path):
        return self.entries[self.home(path)].partition(" < ")[0]

    def lineage(self, path):
        bases = self.entries.get(self.home(path), "").partition(" < ")[2]
        inherited = [each for base in bases.split(", ") if base for each in self.lineage(base)]
        return [self.home(path), *inherited]

    def members(self, path):
        return {
            name: self.description(f"{owner}.{name}")
            for owner in reversed(self.lineage(path))
            for name in self.children.get(owner, ())
        }


def parameters_of(signature):
    """The positional names, the names that may be keywords, the defaults, and the stars."""
    given = ast.parse(f"def f{signature}: pass").body[0].args
    positional = [each.arg for each in given.posonlyargs + given.args]
    defaults = dict.fromkeys(positional)
    defaults.update(zip(reversed(positional), reversed(given.defaults), strict=False))
    defaults.update(zip((each.arg for each in given.kwonlyargs), given.kw_defaults, strict=True))
    defaults = {name: default and ast.unparse(default) for name, default in defaults.items()}
    stars = {"*args"} if given.vararg else set()
    stars |= {"**kwargs"} if given.kwarg else set()
    return positional, [each.arg for each in given.args + given.kwonlyargs], defaults, stars


def broken_calls(old, new):
    """The ways in which calls that fit the signature `old` fail, or differ, with `new`."""
    positional, keywords, defaults, stars = parameters_of(old)
    new_positional, new_keywords, new_defaults, new_stars = parameters_of(new)
    renamed = {a: b for a, b in zip(positional, new_positional, strict=False) if a not in keywords}
    for name, default in defaults.items():
        now = renamed.get(name, name)
        if now not in new_defaults:
            yield f"lost the parameter {name}"
        elif name in positional and new_positional[positional.index(name) :][:1] != [now]:
            yield f"no longer takes {name} as argument {positional.index(name) + 1}"
        elif name in keywords and name not in new_keywords:
            yield f"no longer takes {name} as a keyword"
        elif default is not None and new_defaults[now] != default:
            yield f"changed the default of {name} from {default} to {new_defaults[now] or 'none'}"
    for name in sorted(new_defaults.keys() - {renamed.get(name, name) for name in defaults}):
        if new_defaults[name] is None:
            yield f"requires the new parameter {name}"
        elif name in new_positional and "*args" in stars:
            yield f"takes the new parameter {name} from what went to *args"
    yield from (f"lost {star}" for star in sorted(stars - new_stars))


def changes(old, new):
    if old.startswith("(") and new.startswith("(") and old != new:
        return list(broken_calls(old, new))
    return [f"was {old}, and is {new or 'a plain attribute'}"] if old and old != new else []


def breaks(old_text, new_text):
    """A sentence for each way in which a program for the old listing may fail with the new."""
    old, new, found = Api(old_text), Api(new_text), {}
    for path in old.entries:
        if old.entries.get(path.rpartition(".")[0], "").startswith("("):
            continue  # A member, which is checked with its class.
        if path not in new.entries:
            found[f"{path} is gone"] = None
            continue
        problems = [(path, each) for each in changes(old.description(path), new.description(path))]
        if old.home(path) in old.sections and new.home(path) != old.home(path):
            problems.append((path, f"is no longer {old.home(path)}"))
        lost = {*map(new.home, old.lineage(path)[1:])} - {*new.lineage(path)}
        problems += [(path, f"no longer derives from {base}") for base in sorted(lost)]
        is_class = old.description(path).startswith("(")
        before, after = old.members(path) if is_class else {}, new.members(path)
        for name, description in before.items():
            ways = changes(description, after[name]) if name in after else ["is gone"]
            problems += [(f"{path}.{name}", way) for way in ways]
        found.update(dict.fromkeys(map(" ".join, problems)))
    return list(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--print", action="store_true")
    present = listing()
    if parser.parse_args().print:
        print(present, end="")
    elif SNAPSHOT.exists() and (broken := breaks(SNAPSHOT.read_text(), present)):
        sys.exit(
            "\n".join(["The snapshot is unchanged, since these would break programs:", *broken])
        )
    else:
        SNAPSHOT.write_text(present, newline="\n")


if __name__ == "__main__":
    main()
