"""Running one program in every tier, and holding the results to each other and to the oracles."""

import functools
import math
import os
import warnings
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy

from fuzz import observe
from fuzz.engine import Imported, Model, SymbolicModel
from fuzz.observe import ERROR
from fuzz.program import BATCH
from fuzz.rounding import Sensitivity, distance
from opgraft._export.mxnet.recorder import ExportError

_STEP = 1e-4
# Their gradients are, on purpose, not the derivatives of their results.
_STEERING = "stop_gradient", "'detach'", "'overwrite'", "'with_slope'", "'standardize'", "'sample'"
_STEERING += "nd.max", "nd.min"  # As in MXNet, each of several equal extremes gets all of it.
# A model file holds public operators in prediction mode, and control flow only from symbols.
_NOT_EXPORTED = "sample", "batch_norm", "control"
_NOT_ON_SYMBOLS = "sample", "sparse", "control", "noise", "block", ".shape"
_MODES = {"interpreted": "never", "compiled": "always"}


class Disagreement(AssertionError):
    def __init__(self, judge, text):
        super().__init__(f"{judge}: {text}")
        self.judge = judge


class _MissedError(Disagreement):
    """Only the eager run raised."""


class _Refused(Exception):
    """With `strict`, a block raised rather than run eagerly."""


def check(program, folder):
    """Raise a `Disagreement`, or count each oracle that really judged the program once."""
    try:
        return _checked(program, folder)
    except _MissedError:  # A graph drops a line whose value is not needed, and so its error.
        return _checked(program.returning_everything(), folder)


def _checked(program, folder):
    try:
        with (
            mock.patch.dict(os.environ, OPGRAFT_JIT="never"),
            warnings.catch_warnings(action="ignore"),
        ):
            return _Check(program, folder).run()
    except _Refused:
        flags = tuple(flag for flag in program.setting.flags if flag != "strict")
        lenient = replace(program, setting=replace(program.setting, flags=flags))
        return _checked(lenient, folder) + Counter(["strict: refused"])


def _outline(seen):
    return {
        name: type(x).__name__ if name == ERROR else (x.shape, x.dtype.name)
        for name, x in seen.items()
    }


def _comparable(name, seen):
    """A graph merges equal terms before a second derivative, and infinities do not distribute."""
    x = seen[name]
    return numpy.where(numpy.isfinite(x), x, numpy.nan) if name.startswith("second") else x


def _worst(eager, other):
    places = numpy.argsort(-distance(eager, other), axis=None, stable=True)[:4]
    return (
        f"has at {places} of {eager.shape} eagerly {eager.flat[places]}, not {other.flat[places]}"
    )


def _forward(seen):
    """The arrays of the forward pass, or just its error."""
    arrays = {name: x for name, x in seen.items() if "call" in name}
    return arrays or seen


class _Check:
    def __init__(self, program, folder):
        self.program, self.setting, self.folder = program, program.setting, folder
        calls = range(len(self.setting.batches))
        self.data = [self.setting.data(program.inputs, call) for call in calls]
        self.judged = calls[self.setting.warm_ups :]
        is_symbolic = "symbols" in self.setting.tiers
        is_symbolic &= not (program.writes or program.uses(*_NOT_ON_SYMBOLS))
        self.model = (SymbolicModel if is_symbolic else Model)(program, self.data[0])
        self.eager = Model(program, self.data[0])
        self.references = {}
        self.verdicts = set()

    def run(self):
        for call in self.judged:
            self.against_numpy(call)
        self.against_differences(self.judged[-1])
        self.in_graphs()
        if "imported" in self.setting.tiers:
            self.after_export()
        if self.setting.order and "interpreted" in self.setting.tiers:
            self.inside_a_trace()
        return Counter(self.verdicts)

    def observed(self, block, call, **how):
        seen = observe.in_opgraft(self.program, self.model.arguments, block, self.data[call], **how)
        if "strict" in self.setting.flags and "cannot be compiled" in str(seen.get(ERROR)):
            raise _Refused
        return seen

    def reference(self, call):
        if call not in self.references:
            self.references[call] = Sensitivity(
                self.observed(self.eager, call), lambda: self.shaken(call)
            )
        return self.references[call]

    def shaken(self, call):
        mode, os.environ["OPGRAFT_JIT"] = os.environ["OPGRAFT_JIT"], "never"
        try:  # A plain backward does its arithmetic in NumPy, where no kernel can shake it.
            return self.observed(self.eager, call, records_backward=True)
        finally:
            os.environ["OPGRAFT_JIT"] = mode

    def compare(self, judge, call, seen, part=lambda seen: seen):
        """Whether the eager run agrees beyond doubt with what a judge has `seen`."""
        reference = self.reference(call)
        own = part(reference.seen)
        if _outline(own) != _outline(seen):
            if reference.changes(lambda trial: _outline(part(trial))):
                return False
            told = [{**_outline(each), ERROR: each.get(ERROR)} for each in (own, seen)]
            kind = _MissedError if ERROR in own and ERROR not in seen else Disagreement
            raise kind(judge, f"in call {call}, eagerly {told[0]}\nagainst {told[1]}")
        is_clear = True
        for name in (name for name in own if name != ERROR):
            select = functools.partial(_comparable, name)
            verdict = reference.judge(select(seen), select)
            if verdict is False:
                text = f"in call {call}, {name} {_worst(own[name], seen[name])}"
                raise Disagreement(judge, text)
            is_clear &= verdict is True
        return is_clear

    def count(self, judge, is_clear, seen):
        """A judgement counts only if it was of an error, or of some finite element."""
        if not is_clear:
            self.verdicts.add(f"{judge}: too sensitive")
            return
        if ERROR in seen:
            self.verdicts.add(f"{judge}: errors")
        for name, x in seen.items():
            title = name.partition(" of ")[0]
            if title.startswith("result") and numpy.isfinite(x).any():
                self.verdicts.add(f"{judge}: values")
            elif "gradient" in title and x[numpy.isfinite(x)].any():
                self.verdicts.add(f"{judge}: {title}s")

    def against_numpy(self, call):
        if self.program.uses("noise"):
            return
        judge = "numpy and own kernels" if self.program.uses("sample") else "numpy"
        seen, reference = observe.in_numpy(self.program, self.data[call]), self.reference(call)
        if ERROR in seen and ERROR in (own := _forward(reference.seen)):
            kind = IndexError if isinstance(seen[ERROR], IndexError) else ValueError
            seen = own if isinstance(own[ERROR], kind) else seen
        is_clear = self.compare(judge, call, seen, _forward)
        self.count(judge, is_clear, seen)

    def against_differences(self, call):
        """Both derivatives along one direction, where two step sizes agree on them."""
        program, data, reference = self.program, self.data[call], self.reference(call)
        is_generic = self.setting.filling in ("normal", "positive")
        if not self.setting.order or not is_generic or program.uses("noise", *_STEERING):
            return
        if any(x.dtype.kind == "c" for x in data.values()):
            return  # Only real inputs are moved.
        at = {n: observe.loss_in_numpy(program, data, n * _STEP) for n in range(-2, 3)}
        slopes = [(at[n] - at[-n]) / (2 * n * _STEP) for n in (1, 2)]
        bends = [(at[n] - 2 * at[0] + at[-n]) / (n * _STEP) ** 2 for n in (1, 2)]
        noise = 1e-14 * (abs(at[0]) + 1) / _STEP**2
        # At a kink or a step the second difference grows as the step shrinks.
        is_smooth = abs(bends[0] - bends[1]) <= 1e-4 * abs(bends[0]) + noise
        if not is_smooth or not math.isfinite(sum(at.values())):
            return
        along = observe.directions(data)
        estimates = {"gradient": (slopes, noise * _STEP), "second gradient": (bends, noise)}
        for title, ((fine, coarse), floor) in estimates.items():
            if f"{title} of {next(iter(along))}" not in reference.seen:
                continue

            def derivative(seen, title=title):
                return numpy.asarray(sum((seen[f"{title} of {n}"] * along[n]).sum() for n in along))

            own, doubt = derivative(reference.seen), 2 * abs(fine - coarse) + floor
            if not numpy.isfinite(own):  # A part may have no slope where the whole has one.
                continue
            # Functions of integers are computed in single precision, whatever else is.
            single = 1e-6 * abs(fine)
            verdict = reference.judge(numpy.asarray(fine), derivative, doubt + single)
            if verdict is False:
                raise Disagreement("differences", f"the {title} is {own}, not {fine} +- {doubt}")
            if verdict and doubt < 1e-3 * abs(fine):
                self.verdicts.add(f"differences: {title}s")

    def in_graphs(self):
        self.model.hybridize(**self.model.flags)
        for call in range(self.setting.warm_ups):
            if "traced" in self.setting.tiers:
                seen = self.observed(self.model, call)
                self.count("traced", self.compare("traced", call, seen), seen)
            else:
                self.observed(self.model, call, is_forward_only=True)
        for tier, mode in _MODES.items():  # In this order, since a graph stays compiled.
            os.environ["OPGRAFT_JIT"] = mode
            for call in self.judged if tier in self.setting.tiers else ():
                for _attempt in range(2):  # A call that fills a cache is traced once more.
                    runs = len(self.model.runs)
                    seen = self.observed(self.model, call)
                    is_clear = self.compare(tier, call, seen)
                    if len(self.model.runs) == runs:
                        break
                if len(self.model.runs) == runs:
                    self.count(tier, is_clear, seen)
                    if type(self.model) is SymbolicModel:
                        self.verdicts.add(f"{tier}: traced on symbols")
                    if len(set(self.setting.batches)) > 1:
                        self.verdicts.add(f"{tier}: at a variable length")

    def inside_a_trace(self):
        """The gradients are taken by the traced code itself."""
        os.environ["OPGRAFT_JIT"], call = "never", self.judged[-1]
        if ERROR in self.reference(call).seen:
            return
        model = Model(self.program, self.data[0])
        step = observe.WholeStep(self.program, self.model.arguments, model)
        step.hybridize()
        for earlier in range(call + 1):
            step.observed(self.data[earlier])
        step.observed({name: x[::-1] if x.ndim else x for name, x in self.data[call].items()})
        runs, seen = len(model.runs), step.observed(self.data[call])
        is_clear = self.compare("inside", call, seen)
        if len(model.runs) == runs:
            self.count("inside", is_clear, seen)

    def after_export(self):
        """It is exported at the first call's lengths, of which only a leading one may change."""
        program, call = self.program, self.judged[-1]
        if program.uses(*_NOT_EXPORTED) or (program.aliases and program.writes):
            return
        if program.source.count("noise") > 1:  # A file promises neither all draws nor their order.
            return
        is_leading = all(BATCH not in each.shape[1:] for each in program.inputs)
        may_be_tied = program.writes or program.uses(".shape", "noise") or not is_leading
        example = self.data[call if may_be_tied else 0]
        if ERROR in observe.in_numpy(program, example):
            return
        os.environ["OPGRAFT_JIT"] = "never"
        try:
            imported = Imported(program, example, self.folder / "model")
        except ExportError as error:
            if not program.writes or "length that depends on values" not in str(error):
                raise
            self.verdicts.add("imported: refused")  # It writes to a view of unknown place.
            return
        for _ in range(2):  # Traced, and then replayed.
            seen, own = self.observed(imported, call), self.reference(call).seen
            if ERROR in seen and ERROR in own:  # The file may word a step with other operators.
                seen[ERROR] = own[ERROR]
            self.count("imported", self.compare("imported", call, seen), seen)
