"""Cutting a failing program down to what makes it fail."""

import re
from dataclasses import replace

from fuzz.check import check


def failure(program, folder):
    """What checking a program raises, or None."""
    try:
        check(program, folder)
    except Exception as error:
        return error
    return None


def _kind(error):
    return type(error), getattr(error, "judge", None)


def _simpler(program):
    setting, lines, results = program.setting, program.lines, program.results
    for change in {"order": 0}, {"order": min(setting.order, 1)}, {"is_called_twice": False}:
        yield replace(program, setting=replace(setting, **change))
    for end, line in enumerate(lines, 1):
        defined = re.match(r"(v\d+),? ", line)
        if defined and (end < len(lines) or len(results) > 1):
            yield replace(program, lines=lines[:end], results=(defined[1],))
    for result in results if len(results) > 1 else ():
        yield replace(program, results=tuple(each for each in results if each != result))
    for position in reversed(range(len(lines))):
        yield replace(program, lines=lines[:position] + lines[position + 1 :])
    used = set(re.findall(r"\w+", " ".join([*lines, *results, *program.aliases])))
    inputs = program.inputs[:1] + tuple(x for x in program.inputs[1:] if x.name in used)
    yield replace(program, inputs=inputs)


def _is_whole(program):
    """Whether it reads no name that it does not define."""
    text = "\n".join(program.lines)
    defined = " ".join(re.findall(r"^ *(?:[v\d, ]+ = |def \w+)", text, re.MULTILINE))
    read = re.findall(r"\b(?:v|inner)\d+\b", " ".join([text, *program.results]))
    return set(read) <= set(re.findall(r"\w+", defined))


def shortened(program, error, folder):
    """A program that fails in the same way, and its error."""
    while True:
        for candidate in _simpler(program):
            if candidate != program and _is_whole(candidate):
                found = failure(candidate, folder)
                if _kind(found) == _kind(error):
                    program, error = candidate, found
                    break
        else:
            return program, error
