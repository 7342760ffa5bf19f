"""Drawing a function of a vector, and what happens to the world between its calls."""

import random
from typing import NamedTuple

CALLS = 9


class Program(NamedTuple):
    lines: tuple
    changes: tuple  # The statements before each call.
    way: str

    @property
    def source(self):
        head = ["def program(x):", "global scale, count, flag, weights, maybe", "y, t = x * 1, 0.5"]
        body = [*head, *"\n".join(self.lines).splitlines(), "return (np.sin(y) + t).sum()"]
        return "\n    ".join(body) + "\n"

    def __str__(self):
        return f"{self.source}# {self.way}, after {self.changes}"


# Each capital in braces is drawn anew: a Float, a Vector, a Test, a Place that holds a number, an
# Array that outlives the call, a Statement or a Constant.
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
    "F": [
        *["{P}"] * 40,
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
    *("for _ in range(count % 4):\n    {S}", "for _ in range(40):\n    {S}\n    {S}"),
    *("for key in list(table):\n    y = y + table.get(key, 0)", "with louder() as t:\n    {S}"),
    *("try:\n    t = table['c']\nexcept KeyError:\n    {S}", "if {T}:\n    return {F} * y.sum()"),
    *("if {T}:\n    raise ValueError", "match table:\n    case {{'c': t}}:\n        {S}"),
    "match config:\n    case Config(width=0.5):\n        {S}",
    "for t in {A}:\n    y = np.sin(y + t)",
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
_WAYS = ["jit"] * 5 + ["jit twice", "gradient", "gradient", "forward", "batches"]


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


def program_for(seed):
    """It has few places and arrays, so that its reads, its writes and the changes meet."""
    draw = random.Random(seed)
    places = {"P": ["scale", *draw.sample(_PARTS["P"], 3)], "A": draw.sample(_PARTS["A"], 2)}
    fields = _Fields(draw, places)
    lines = [
        fields.filled(_COMPOUND if draw.random() < 0.2 else _PARTS["S"])
        for _ in range(draw.randint(1, 4))
    ]
    changes = [
        tuple(fields.filled(_CHANGES) for _ in range(draw.choice([0, 1, 1, 2, 6])))
        for _ in range(CALLS)
    ]
    return Program(tuple(lines), tuple(changes), draw.choice(_WAYS))
