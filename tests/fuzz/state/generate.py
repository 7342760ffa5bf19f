"""Drawing a function of a vector, and what happens to the world between its calls."""

import functools
import random
from typing import NamedTuple

from fuzz.state.worlds import World, known_names, names_in

_GLOBALS = "scale", "count", "flag", "weights", "maybe"


class Program(NamedTuple):
    lines: tuple
    changes: tuple  # The statements before each call.
    ways: tuple  # The transformations, from the innermost.
    start: int  # It picks the arguments.
    is_hot: bool  # Its graphs are compiled at once.

    @property
    def source(self):
        body = "\n".join(self.lines)
        names = names_in(body)
        shared = ", ".join(name for name in _GLOBALS if name in names)
        head = [f"global {shared}"] * bool(shared) + ["y, t = x * 1, 0.5"]
        head += ["m = x[:, None] * (0.5, -1, 0.8)"] * ("m" in names)
        result = "y, t, m" if "m" in names else "y, t"
        return "\n    ".join(["def program(x):", *head, *body.splitlines(), f"return {result}\n"])

    def __str__(self):
        return f"{self.source}# {' in '.join(self.ways)}{', hot' * self.is_hot}, {self.changes}"


# Each capital in braces is drawn anew: a Float, a Vector, a Matrix, a Test, an Index, a Place that
# holds a number, an Array that outlives the call, a Writable view, a Statement or a Constant.
_PARTS = {
    "P": [
        *("scale", "table['a']", "table['b']", "nested['inner']['items'][0]", "history[0]"),
        *("history[-1]", "alias[-1]", "pair[1][0]", "queue[-1]", "options.gain", "library.level"),
        *("config.width", "config.steps[-1]", "slotted.depth", "model.size", "model.double"),
        *("model.rate", "Base.rate", "Model.rate", "helper.extra", "weights[1]", "grid[1, 2]"),
        *("row[2]", "defaults['k']", "layered['a']", "seen['a']", "vars(model)['size']"),
    ],
    "A": [
        *("weights", "row", "grid[0]", "grid[1]", "arrays['w']", "options.bias", "model.weight"),
        *("weights[::-1]", "grid.T[:, 1]"),
    ],
    "W": [
        *("y", "y[::-1]", "y[:]", "y[None][0]", "y.reshape(3, 1)[:, 0]", "np.asarray(y)", "{A}"),
        *(
            "m[{I}]",
            "m[:, {I}]",
            "m.T[{I}]",
            "m[::-1, 1]",
            "m.reshape(-1)[::4]",
            "{M}.ravel()[2:5]",
        ),
        *("{M}[{I}]", "{M}.reshape(9)[1::3]", "np.flip(y)", "np.squeeze(m[:1])", "y[order]"),
        *("np.split(m, 3, 1)[{I}][:, 0]", "np.einsum('ii->i', m)", "y.astype(float, copy=False)"),
    ],
    "M": [
        *("m", "m", "m.T", "m[::-1]", "m[:, ::-1]", "np.rot90(m)", "np.swapaxes({M}, 0, 1)"),
        *(
            "{M}[:, order]",
            "({M} * {F})",
            "({M} + {M})",
            "({M} - {V})",
            "({M} @ {M})",
            "np.sin({M})",
            "{M}[order]",
        ),
        *(
            "{M}.copy()",
            "np.copy({M})",
            "np.ascontiguousarray({M})",
            "np.triu({M})",
            "np.diag({V})",
        ),
        *("np.stack([{V}, y, x])", "np.where({M} > 0, {M}, {F})", "np.asfortranarray({M})"),
    ],
    "I": ["0", "1", "-1", "count % 3", "order[0]", "np.argmax(x)", "int(flag)", "amount"],
    "F": [
        *["{P}"] * 60,
        *("[0.5, t, 2].pop({I})", "len([0] * {I})", "(t, {F}, 1)[{I}]", "((count << 62) * 1e-19)"),
        *("round({F}, 1)", "math.floor({F})", "({F} // 0.3)", "pow(2, {I})", "({I} / (count - 3))"),
        *("np.linalg.norm({V})", "np.linalg.det({M})", "np.count_nonzero({V} > {F})", "{M}.std()"),
        *(
            "np.searchsorted([0, 1], {F})",
            "np.percentile({V}, 30)",
            "np.ptp({V})",
            "sorted({V})[1]",
        ),
        *("abs(complex({F}, 1))", "math.atan2({F}, 2)", "math.log(abs({F}))", "min({F}, {F}, 0)"),
        *("max(enumerate({V}), key=lambda e: e[1])[0]", "sum(a * b for a, b in zip({V}, history))"),
        *(
            "{{'a': {F}, **table}}['a']",
            "({T} and {F})",
            "({T} + 1)",
            "{V}.argsort()[0]",
            "{M}.sum()",
        ),
        *("{M}.flat[{I}]", "{M}[{M} > {F}].size", "{V}[{I} :].sum()", "((z := {F}) * z)", "(-{F})"),
        *("{V}[{I}]", "{M}[{I}, {I}]", "{V}.max()", "np.trace({M})", "({V} @ {V})", "{V}.var()"),
        *("x[x > 0].sum()", "{V}[:count].sum()", "np.prod({V})", "np.median({V})", "max({V})"),
        *("float({F})", "abs({F})", "math.hypot({F}, 1)", "({F} ** 2)", "({F} % 0.7)", "int({F})"),
        *("({F} / ({F} + 2))", "np.interp({F}, [-1, 0, 2], {V})", "np.polyval({V}, {F})"),
        *("np.average({V}, weights={A})", "np.float32({F})", "sum(e * e for e in {V})"),
        *("{C}", "t", "count", "y[0]", "x.mean()", "len(history)", "len(table)", "len(tags)"),
        *("({F} + {F})", "({F} * {F})", "math.sin({F})", "max({F}, {F})", "({F} if {T} else {F})"),
        *("sum(history)", "max(history)", "sum(table.values())", "sorted(history)[0]", "get()"),
        *("table.get('c', 0.1)", "getattr(options, 'more', 0.2)", "(maybe or 0.5)", "mode.value"),
        *("point.right", "point[0]", "frozen['a']", "model.first_size", "model.of_class()"),
        *("type(model).rate", "model.__dict__['size']", "globals()['scale']", "remembered(2)"),
        *("float(amount)", "len(amount)", "amount['a']", "amount.b", "sum(amount)", "abs(amount)"),
        *("round(amount)", "(-amount)", "(1.0 + amount)", "math.sqrt(abs(float(amount)))"),
        *("math.cos(amount)", "weights[amount]", "len(range(amount))", "len(f'{{amount}}')"),
        *("len(name)", "len(name.upper())", "len(str(count))", "sum(levels())", "next(levels())"),
        *("sum(map(scaled, history))", "sum(e * scale for e in history)", "math.fsum(queue)"),
        *("functools.reduce(lambda a, b: a + b * scale, history)", "statistics.fmean(history)"),
        *("operator.attrgetter('size')(model)", "operator.attrgetter('double')(model)"),
        *("operator.itemgetter('a')(table)", "operator.itemgetter('a')(amount)"),
        *("operator.methodcaller('of_class')(model)", "operator.neg(amount)", "{A}.sum()"),
        *("min(history, key=scaled)", "list(itertools.accumulate(history))[-1]", "{A}.item(0)"),
        *("dataclasses.asdict(config)['width']", "dataclasses.replace(config).width"),
        *("copy.copy(config).width", "copy.deepcopy(model).size", "Config().width", "Model().rate"),
        *("dict(table)['b']", "{{**table}}['a']", "[*history][-1]", "history.count(2.0)"),
        *("seen.most_common(1)[0][1]", "heapq.nlargest(1, history)[0]", "{A}.tolist()[1]"),
        *("float({A}[0])", "np.mean(history)", "(lambda k=scale: k)()", "helper(**{{'x': {F}}})"),
        *("sum(itertools.starmap(helper, [(1.0, 2.0)]))", "len('{{0.size}}'.format(model))"),
        *("sum(v for k, v in table.items() if k in tags)", "divmod(count, 2)[1]", "count ** 2"),
        *("len(set(history))", "isinstance(scale, int)", "hasattr(options, 'more')"),
    ],
    "V": [
        *(
            "{V}.astype('f4')",
            "(({V} > {F}) * 0.5)",
            "(order * {F})",
            "np.take({V}, order)",
            "({V}**2)",
        ),
        *(
            "np.repeat({V}, 2)[1::2]",
            "np.diff({V}, prepend={F})",
            "np.pad({V}[:2], (0, 1), 'edge')",
        ),
        *("np.select([{V} > 0], [{V}], {F})", "np.floor({V})", "np.einsum('ij,j', {M}, {V})"),
        *("np.linalg.solve({M} + 99 * np.eye(3), {V})", "np.r_[{F}, {V}[1:]]", "np.ones_like({V})"),
        *(
            "np.resize(x[x > 0], 3)",
            "np.nan_to_num({V} / (1 + {V} ** 2))",
            "np.delete([*x, t], {I})",
        ),
        *("(np.arange(3) * {F})", "np.array(list(reversed({V})))", "np.maximum.accumulate({V})"),
        *("np.bincount(order, {V}, 3)", "np.fromiter(map(scaled, {V}), float)", "({V} * 1j).imag"),
        *("{W}", "{W}", "{W}", "({M} @ {V})", "{M}.sum(0)", "{M}.max(axis=1)", "np.diagonal({M})"),
        *("np.cumsum({V})", "np.cross({V}, x)", "np.maximum({V}, {F})", "np.sort({V})", "(-{V})"),
        *("np.append({V}[1:], {F})", "np.gradient({V})", "np.convolve({V}, x, 'same')", "abs({V})"),
        *("np.array([e * {F} for e in {V}])", "np.linspace({F}, {F}, 3)", "np.fft.fft({V}).real"),
        *("x", "y", "y", "{A}", "{A}", "{A}", "({V} * {F})", "({V} + {V})", "({V} * {V})"),
        *("model({V})", "model.shifted({V})", "bound({V})", "helper({V})", "partly({V})"),
        *("scaled({V})", "dispatched({V})", "options.squash({V})", "getattr(np, name)({V})"),
        *("{V}[order]", "np.roll({V}, count)", "np.array([{F}, {F}, 1.0])", "np.full(3, {F})"),
        *("np.asarray(source)", "np.add({V}, source)", "vectorized({A})", "{A}.copy()"),
        *("np.where({A} > 0.3, {V}, {F})", "np.array((history * 3)[:3])", "np.ones(2) @ grid"),
        *("np.apply_along_axis(scaled, 0, {A})", "np.clip({V}, -1, abs({F}))", "np.sort({A})"),
    ],
    "T": [
        *("flag", "not flag", "count % 2", "count > 2", "{P} > 0.4", "'a' in tags", "'c' in table"),
        *("maybe is None", "name == 'tanh'", "mode is Mode.LOW", "amount", "amount >= 2"),
        *("'a' in amount", "amount == 2", "2.0 in history", "alias is history", "y[0] > 0"),
        *("({A} > 0).all()", "any(e > 1 for e in history)", "config == Config()"),
    ],
    "C": ["0.1", "0.7", "-0.4", "2.0", "1", "3", "0.0", "np.float64(0.6)"],
    "S": [
        *("{W}[{I}] = {F}", "{W}[:] = {V}", "{W}[1:] += {V}[:-1]", "{W}[x > 0] = {F}") * 2,
        *("v = {W}; v *= {F}", "m = {M}", "m += {M}", "y = {W}", "np.add({V}, {F}, out={W})") * 2,
        *(
            "v = {W}; {W}[0] = {F}; y = y + v",
            "v = {V}; v[{I}] = {F}; t = v[0]",
            "t, y[1] = y[1], t",
        ),
        *("kept = [y, {V}]; kept[{I} % 2] += {F}", "kept = {{'v': {W}}}; kept['v'][1:] *= {F}"),
        *("kept = [t]; kept.insert({I}, {F}); t = kept[0]", "t += {F}", "a, *rest = {V}; t = a"),
        *("np.put({W}, {I}, {F})", "np.putmask({W}, x > 0, {V})", "np.sin({V}, {W}, where=x > 0)"),
        *("{M}[[0, 2]] = {V}", "{M}[1:, :2] -= {F}", "{M}[{M} > 0] *= {F}", "assert {T} or flag"),
        *("order[{I}] = 0", "options.bias = {W}", "history.append({V}[0])", "{P} = {V}.sum()"),
        *("y[0], y[{I}] = y[{I}], y[0]", "np.add.at({W}, order, {V})", "{W}.fill({F})"),
        *("np.fill_diagonal({M}, {F})", "{M}.flat[{I}] = {F}", "np.copyto({W}, {V})", "t = {F}"),
        *["y = np.tanh({V} + y)", "y = y + {F}", "t = math.sin({F} + t)", "y *= np.cos({V})"] * 9,
        *("{P} = math.sin({F})", "{P} += 0.125", "{P} *= 0.5") * 3,
        *("count += 1", "flag = not flag", "put(math.cos({F}))", "maybe = {C}", "tags.add('b')"),
        *("history.append(math.sin({F}))", "queue.append({C})", "history.reverse()"),
        *("table.update(c={C})", "table.pop('c', None)", "table.setdefault('c', {C})"),
        *("{A}[:] = np.sin({V})", "{A}[0] += 0.1", "weights = np.cos({V})", "seen.update('b')"),
        *("model.weight = np.sin({V})", "arrays['w'] = weights", "np.negative({A}, out={A})"),
        *("setattr(options, 'more', {C})", "history[:] = history[-2:]", "{A}.sort()"),
        *("vars(options).update(gain={C})", "operator.setitem(table, 'a', {C})"),
        *(
            "heapq.heappush(history, {C})",
            "history.extend([{C}])",
            "alias_ = history; alias_ += [1]",
        ),
    ],
}
_COMPOUND = [
    *("if {T}:\n    {S}", "if {T}:\n    {S}\nelse:\n    {S}", "for t in history[:4]:\n    {S}"),
    *("for key in list(table):\n    y = y + table.get(key, 0)", "with louder() as t:\n    {S}"),
    *("try:\n    t = table['c']\nexcept KeyError:\n    {S}", "if {T}:\n    return y, {F}"),
    *("if {T}:\n    raise ValueError", "match table:\n    case {{'c': t}}:\n        {S}"),
    "match config:\n    case Config(width=0.5):\n        {S}",
    *("for t in {A}:\n    y = np.sin(y + t)", "for v in {M}:\n    v += y\n    {S}"),
    *("for _ in range(count % 4):\n    {S}", "for i in range(3):\n    {W}[i] += {V}[i - 1]"),
    *("def inner(v):\n    nonlocal t\n    t = {F}\n    return v * t\ny = inner({V})",),
    *("try:\n    t = {V}[count]\nexcept IndexError:\n    {S}\nfinally:\n    {S}",),
    "for i, e in enumerate(np.tile({V}, 4)):\n    if e > {F}:\n        break\n    {S}",
    *("for _ in range(12):\n    {S}\n    {S}", "for i in range(12):\n    if {T}:\n        {S}"),
    "i = 0\nwhile i < 9 and {T}:\n    i += 1\n    {S}",
]
_CHANGES = [
    *("{P} = {C}", "{P} += 0.25", "{A}[1] = {C}", "{A}[...] *= -0.5") * 7,
    *("count += 1", "flag = not flag", "name = 'sin'", "maybe = {C}", "mode = Mode.HIGH"),
    *("weights = weights + 1", "weights = weights.astype('f4')", "row = grid[0]", "order[:] = 1"),
    *("history.append({C})", "history = [{C}, {C}]", "history.reverse()", "queue.append({C})"),
    *("table['c'] = {C}", "table.pop('c', None)", "table = dict(table, a={C})", "tags ^= {{'a'}}"),
    *("nested['inner'] = {{'items': [{C}]}}", "options.more = {C}", "options.squash = np.cos"),
    *("vars(options).pop('more', None)", "point = Point({C}, {C})", "config = Config({C})"),
    *("model = Model()", "model.weight = weights", "vars(model).pop('first_size', None)"),
    *("Base.shifted = lambda self, x: -x", "model.shifted = scaled", "put({C})"),
    *("Model.__call__ = Base.shifted", "helper = other_helper; helper.extra = 1"),
    *("helper.__defaults__ = ({C},)", "helper.__kwdefaults__['offset'] = {C}"),
    *("helper.__code__ = other_helper.__code__", "partly.keywords['gain'] = {C}"),
    *("remembered.cache_clear()", "dispatched.register(np.ndarray, helper)", "max = min"),
    *("Amount.__float__ = lambda self: 0.5", "arrays['w'] = row", "seen.update('bbb')"),
    *("Model.double = property(lambda self: 0.5, lambda self, x: None)", "bound = Base().shifted"),
]
# From the innermost. Nearly all end in `jit`, which is what can go stale.
_WAYS = {
    "jit": 160,
    "grad jit": 12,
    "jit jit": 4,
    "jvp jit": 3,
    "vmap jit": 4,
    **dict.fromkeys(["grad", "jit grad", "jit vmap", "jit jvp", "jit grad jit"], 1),
    **dict.fromkeys(["grad grad jit", "grad jvp jit", "jvp grad jit"], 0.5),
    **dict.fromkeys(["grad vmap jit", "vmap grad jit", "vmap jvp jit"], 0.5),
}


class _Fields:
    def __init__(self, draw, places, depth=0):
        self._draw, self._places, self._depth = draw, places, depth

    def __getitem__(self, kind):
        choices = self._places.get(kind) or _PARTS[kind]
        if self._depth > 3:
            choices = [each for each in choices if "{" not in each]
        return self.filled(choices)

    def filled(self, templates):
        deeper = _Fields(self._draw, self._places, self._depth + 1)
        return self._draw.choice(templates).format_map(deeper)


@functools.cache
def _changed_by(template):
    """The names in the world that a change is about, or none if it is about a drawn place."""
    return known_names(template.partition(" ")[0]) - {"np"}


def program_for(seed):
    """It has few places and arrays, and only what it can reach changes, so that they all meet."""
    draw = random.Random(seed)
    places = {"P": draw.sample(_PARTS["P"], 2), "A": draw.sample(_PARTS["A"], 2)}
    fields, is_long = _Fields(draw, places), draw.random() < 0.03
    lines = [
        fields.filled(_COMPOUND if draw.random() < 0.1 else _PARTS["S"])
        for _ in range(draw.randint(3, 5) if is_long else draw.choice([1, 1, 2]))
    ]
    reached = World(names := names_in(" ".join(lines))).names
    kinds = {kind for kind, own in places.items() if names & known_names(" ".join(own))}
    fitting = [x for x in _CHANGES if x[1] in kinds or _changed_by(x) & reached] or ["max = min"]
    counts = (
        draw.choices([0, 1, 1, 2, 6], k=9) if is_long else [0, 0, *draw.choices([1, 2], k=1), 0]
    )
    changes = tuple(tuple(fields.filled(fitting) for _ in range(count)) for count in counts)
    (ways,) = draw.choices(list(_WAYS), list(_WAYS.values()))
    return Program(tuple(lines), changes, tuple(ways.split()), seed, draw.random() < 0.05)
