"""The kinds of line that a program is made of. Each move adds one or a few to a `Builder`."""

import numpy

from fuzz import oracle
from fuzz.builder import Unsuitable
from opgraft._core.op import BUILT_IN

MOVES = {}  # With the weight of each.
_UFUNCS = {name: op.kernel for name, op in BUILT_IN.items() if isinstance(op.kernel, numpy.ufunc)}
_UNARY = [name for name, ufunc in _UFUNCS.items() if ufunc.nin == 1]
_BINARY = [name for name, ufunc in _UFUNCS.items() if ufunc.nin == 2]
_ARITHMETIC = ["add", "subtract", "multiply", "multiply", "divide", "maximum", "minimum"]
_REDUCTIONS = ["sum", "mean", "max", "min", "prod", "var", "std", "any", "all"]
_SLICES = [":", ":", "1:", ":-1", "::2", "::-1", "1:3", "-2:", "2:0:-1", "1:1"]
_ARRAYS = range(1, 6)  # The ranks that have an axis.
SAMPLED = [name for name, op in BUILT_IN.items() if op.samples]


def move(weight):
    def enter(function):
        MOVES[function] = weight
        return function

    return enter


def _scalar(b):
    return b.choice(0, 1, 1, 2, 3, -1, -2, 0.5, -0.5, 1.0, 1.5, 4.0)


def _float(b, ranks=range(6)):
    """One of single or double precision, which is all that layers and LAPACK take."""
    return b.pick("f", ranks, lambda name: b[name].itemsize > 2)


def _like(b, x):
    return b.pick(such_that=lambda y: b.shapes(y) == b.shapes(x) and b[y].dtype == b[x].dtype)


def _partner(b, x, kinds="fiub"):
    """A value that broadcasts with `x` in the first call."""

    def fits(y):
        pairs = zip(b[x].shape[::-1], b[y].shape[::-1], strict=False)
        return all(n == m or 1 in (n, m) for n, m in pairs)

    return b.random.choice([x, *[y for y in b.names if b[y].dtype.kind in kinds and fits(y)] * 2])


def _weight(b, x, *shape):
    return b.input(shape, b[x].dtype, is_parameter=b.choice(True, False))


def _axes(b, x):
    return tuple(b.random.sample(range(b[x].ndim), b.random.randint(1, b[x].ndim)))


def _key(b, x):
    items = [b.choice(*_SLICES, "0", "-1") for _ in range(b.random.randint(1, b[x].ndim))]
    if b.random.random() < 0.2:
        items.insert(b.random.randint(0, len(items)), "None")
    return ", ".join(items)


def _positions(b):
    if b.choice(True, False):
        return b.pick("i", range(1, 3))
    count = b.choice(1, 2, *b.lengths) or 1
    return f"np.array({[b.random.randint(-2, 2) for _ in range(count)]}, dtype='int64')"


def _condition(b, x):
    return b.let(f"np.{b.choice('greater', 'less_equal')}({x}, {b.choice(0, 0.3, -0.7)})")


@move(6)
def unary(b):
    others = ["tanh", "sin", "exp", "square", "deg2rad", "sinc", "logical_not", "nan_to_num"]
    b.let(f"np.{b.choice(*_UNARY, *others)}({b.pick(b.choice('f', 'f', 'fiub'))})")


@move(10)
def binary(b):
    x, name = b.pick(), b.choice(*b.choice(_ARITHMETIC, _ARITHMETIC, [*_BINARY, "fmax"]))
    pair = [x, _partner(b, x) if b.random.random() < 0.75 else _scalar(b)]
    b.random.shuffle(pair)
    b.let(f"np.{name}({pair[0]}, {pair[1]})")


@move(4)
def revisiting(b):
    """A new value meets itself in another order, so that the two steps must not share a loop."""
    x = b.pick("fi", range(1, 5))
    x, axis = b.let(f"np.{b.choice('add', 'multiply')}({x}, {_partner(b, x)})"), b.axis(x)
    other = b.choice(
        f"np.flip({x}, {axis})",
        f"np.roll({x}, 1, {axis})",
        f"np.swapaxes({x}, {axis}, -1)",
        f"np.reshape(np.transpose({x}), {x}.shape)",
        f"np.{b.choice('sum', 'max', 'mean')}({x}, axis={axis}, keepdims=True)",
        f"{x}[{':, ' * axis}-1:]",
    )
    b.let(f"np.{b.choice(*_ARITHMETIC)}({x}, {other})")


@move(2)
def power(b):
    b.let(f"np.power({b.pick('f')}, {_scalar(b)})")


@move(2)
def choosing(b):
    x = b.pick()
    if b.random.random() < 0.3:
        b.let(f"np.clip({x}, {b.choice(-0.5, 0, None)}, {b.choice(1, 0.5)})")
    else:
        y = _partner(b, x)
        z = b.choice(_partner(b, x), 2 if b[y].dtype.kind == "u" else _scalar(b))
        b.let(f"np.where({_condition(b, x)}, {y}, {z})")


@move(2)
def casting(b):
    x = b.pick("fiubc")
    if b[x].dtype.kind == "c":
        b.let(f"np.{b.choice('real', 'imag', 'absolute')}({x})")
        return
    dtype = b.choice(*b.floats, *b.floats, "'int32'", "'int64'", "'uint8'", "'bool'")
    if "int" in dtype and b[x].dtype.kind == "f":  # C leaves a cast out of range undefined.
        x = f"np.fmin(np.absolute({x}), 100)"
    b.let(f"np.astype({x}, {dtype})")


@move(6)
def reducing(b):
    x = b.pick(ranks=_ARRAYS)
    name = b.choice(*_REDUCTIONS, "sum", "sum", "argmax", "argmin")
    axis = b.axis(x) if name.startswith("arg") else b.choice(_axes(b, x), _axes(b, x), None)
    b.let(f"np.{name}({x}, axis={axis}, keepdims={b.choice(True, False)})")


@move(2)
def scanning(b):
    x = b.pick(ranks=_ARRAYS)
    name = b.choice("cumsum", "cumprod", "sort", "argsort", "diff", "flip")
    b.let(f"np.{name}({x}, axis={b.axis(x)}{', stable=True' * (name == 'argsort')})")


@move(7)
def rearranging(b):
    x = b.pick(ranks=range(1, 5))
    order, axis = b.random.sample(range(b[x].ndim), b[x].ndim), b.axis(x)
    b.let(
        b.choice(
            *[f"np.transpose({x}, {order})"] * 3,
            f"np.swapaxes({x}, 0, -1)",
            f"np.reshape({x}, -1)",
            f"np.reshape({x}, (-1, {b.choice(1, 2, 3)}))",
            f"np.reshape({x}, ({x}.shape[-1], -1))",
            f"np.reshape({x}, {x}.shape[::-1])",
            f"np.expand_dims({x}, {axis})",
            f"np.broadcast_to({x}, (2, *{x}.shape))",
            f"np.roll({x}, {b.choice(1, -2)}, {axis})",
            f"np.repeat({x}, 2, {axis})",
            f"np.tile({x}, 2)",
            f"np.pad({x}, {b.choice(1, (0, 2))})",
            f"np.{b.choice('tril', 'triu', 'diagonal', 'trace', 'zeros_like', 'ones_like')}({x})",
        )
    )


@move(1)
def measuring(b):
    x = b.pick(ranks=_ARRAYS)
    length = f"{x}.shape[{b.axis(x)}]"
    b.let(b.choice(f"np.multiply({x}, {length} + 1)", f"np.copy({x}[: {length} // 2])"))


@move(4)
def slicing(b):
    x = b.pick(ranks=range(1, 5))
    b.let(f"np.copy({x}[{_key(b, x)}])")


@move(3)
def joining(b):
    x = b.pick(ranks=range(1, 5))
    name = b.choice("concatenate", "concatenate", "stack")
    b.let(f"np.{name}([{x}, {b.choice(_like(b, x), _partner(b, x))}], {b.axis(x)})")


@move(4)
def multiplying(b):
    x = b.pick(b.choice("f", "f", "fi"), range(1, 5))
    kind = b.choice("square", "gram", "weight", "layer", "einsum")
    if kind == "weight":
        weight = _weight(b, x, b.fixed_length(x, -1), b.choice(*b.lengths) or 1)
        b.let(f"np.matmul({x}, {weight})")
    elif kind == "layer":
        x, units = _float(b, range(2, 5)), b.choice(*b.lengths) or 1
        weights = f"{_weight(b, x, units, b.fixed_length(x, -1))}, {_weight(b, x, units)}"
        how = f"num_hidden={units}, flatten=False, no_bias=False"
        b.let(f"npx.fully_connected({x}, {weights}, {how})")
    elif kind == "einsum":
        formula = b.choice("...i,...i->...", "...i,...j->...ij", "i...,i...->...")
        b.let(f"np.einsum('{formula}', {x}, {_like(b, x)})")
    else:
        pair = [x, f"np.swapaxes({_like(b, x)}, -1, {-min(2, b[x].ndim)})"]
        b.let(f"np.matmul({', '.join(pair if kind == 'square' else pair[::-1])})")


@move(3)
def gathering(b):
    x = b.pick(ranks=range(1, 4))
    positions, axis = _positions(b), b.axis(x)
    wrap = "wrap" if b[x].size else "clip"  # NumPy never stops wrapping around an empty axis.
    b.let(
        b.choice(
            f"np.take({x}, {positions}, {axis}, mode='{b.choice(wrap, 'clip', 'raise')}')",
            f"np.copy({x}[{':, ' * axis}{positions}])",
            f"np.copy({x}[{positions}, ..., {b.choice(positions, 0, '::-1')}])",
            f"np.take_along_axis({x}, np.argmax({x}, axis={axis}, keepdims=True), {axis})",
        )
    )


@move(4)
def masking(b):
    x = b.pick(ranks=_ARRAYS)
    if b.choice(True, False):
        b.let(f"np.copy({x}[{_condition(b, _like(b, x))}])")
        return
    axis = b.axis(x)
    others = tuple(each for each in range(b[x].ndim) if each != axis)
    b.let(f"np.copy({x}[{':, ' * axis}{_condition(b, f'np.sum({x}, {others})')}])")


@move(3)
def risking(b):
    """A line that fails for some values, which a graph must notice though its trace did not."""
    x = b.pick(ranks=range(1, 4))
    some, others = f"{x}[np.greater({x}, 0.3)]", f"{x}[np.less({x}, -0.7)]"
    place = f"np.reshape(np.remainder(np.sum(np.greater({x}, 0)), 7), 1)"
    b.may_fail_from = b.setting.warm_ups
    b.let(
        b.choice(
            f"np.copy({x}[{place}])",
            f"np.take({x}, np.negative({place}), {b.axis(x)}, mode='raise')",
            f"np.{b.choice('add', 'dot')}({some}, {others})",
            f"np.{b.choice('max', 'argmin')}({others})",
            f"np.reshape({some}, ({b.choice(2, -1)}, {b.choice(1, 2)}))",
            f"np.copy({some}[{b.choice(1, -3)}])",
        )
    )


@move(2)
def viewing(b):
    x = b.pick(ranks=_ARRAYS)
    b.let(f"{x}[{b.choice('0, ...', '-1, ...', '1:', '0, 1:', '::-2', '..., 1', _key(b, x))}]")


@move(5)
def writing(b):
    x = b.pick("f", _ARRAYS, lambda name: name not in b.read_only)
    other, key = _like(b, x), _key(b, x)
    b.add(
        b.choice(
            f"{x} {b.choice('+=', '-=', '*=')} {b.choice(other, _scalar(b))}",
            f"{x}[{key}] = {b.choice(_scalar(b), f'np.sin({other}[{key}])')}",
            f"{x}[{key}] {b.choice('+=', '*=')} {b.choice(_scalar(b), f'{other}[{key}]')}",
            f"{x}[1:] = {other}[:-1]",
            f"_ = np.{b.choice('add', 'multiply')}({other}, {_partner(b, x, 'f')}, out={x})",
            f"{x}[...] = {_partner(b, x)}",
            f"{x}[np.greater({other}, 0.3)] = {_scalar(b)}",
            f"{x}[np.greater({other}, 0.3)] *= 2",
            f"{x}[np.array([0, -1, 0], dtype='int64')] = np.sum({other}, 0)",
        )
    )
    b.unused.append(x)


@move(3)
def falling_back(b):
    x = _float(b, range(1, 4))
    axis = b.axis(x)
    b.let(
        b.choice(
            f"np.median({x}, axis={axis})",
            f"np.quantile({x}, 0.3, axis={axis})",
            f"np.gradient({x}, axis={axis})",
            f"np.insert({x}, 1, 0.5, axis={axis})",
            f"np.delete({x}, 0, axis={axis})",
            f"np.pad({x}, 1, mode='{b.choice('reflect', 'edge', 'wrap', 'mean')}')",
            f"np.{b.choice('nansum', 'nanmax', 'nanmean', 'ptp', 'trapezoid')}({x}, axis={axis})",
            f"np.{b.choice('unique', 'flatnonzero', 'i0', 'ediff1d')}({x})",
            f"np.union1d({x}, {_like(b, x)})",
            f"np.linalg.norm({x}, axis={axis})",
            f"np.fft.rfft({x}, axis={axis})",
        )
    )


@move(6)
def roaming(b):
    """The less common functions of NumPy, which are composed of ops or fall back."""
    x = _float(b, range(1, 4))
    y, axis, flat = _like(b, x), b.axis(x), f"np.ravel({x})"
    alone = "squeeze", "atleast_2d", "argwhere", "diagflat", "rot90", "round", "fix", "signbit"
    along = "nanstd", "nanprod", "nancumsum", "average", "count_nonzero", "nanmedian", "unwrap"
    paired = "outer", "kron", "inner", "vdot", "append", "heaviside", "logaddexp2", "isclose"
    joined = "hstack", "vstack", "dstack", "column_stack"
    b.let(
        b.choice(
            *[f"np.{b.choice(*alone)}({x})" for _ in range(2)],
            *[f"np.{b.choice(*along)}({x}, axis={axis})" for _ in range(2)],
            *[f"np.{b.choice(*paired)}({x}, {y})" for _ in range(2)],
            f"np.{b.choice(*joined)}([{x}, {y}])",
            f"np.tensordot({x}, {y}, ([{axis}], [{axis}]))",
            f"np.moveaxis({x}, {axis}, 0)",
            f"np.resize({x}, (2, 3))",
            f"np.diag({x}, {b.choice(0, 1, -1)})",
            f"np.extract(np.greater({y}, 0), {x})",
            f"np.convolve({flat}, {flat}[:2], '{b.choice('full', 'same', 'valid')}')",
            f"np.polyval({flat}[:3], {y})",
            f"np.searchsorted(np.sort({flat}), {y})",
            f"np.var({x}, axis={axis}, ddof=1)",
            f"np.{b.choice('sum', 'mean', 'prod')}({x}, axis={axis}, where=np.greater({y}, 0))",
            f"np.max({x}, axis={axis}, initial=0.25, where=np.less({y}, {b.choice(0, 9)}))",
            f"np.clip({x}, {b.choice(None, -0.5)}, np.absolute({y}))",
            f"np.diff({x}, axis={axis}, {b.choice('prepend', 'append')}={y})",
            f"np.average({x}, axis={axis}, weights=np.exp({y}))",
            f"np.linalg.norm({x}, {b.choice(1, 3, 0.5)}, axis={axis})",
        )
    )


@move(4)
def activating(b):
    x = _float(b, _ARRAYS)
    name = b.choice("relu", "relu", "sigmoid", "erf", "erfinv", "gammaln", *["softmax"] * 4)
    if name == "softmax":
        b.let(f"npx.{b.choice(name, 'log_softmax')}({x}, axis={b.axis(x)})")
    else:
        b.let(f"npx.{name}({x})")


@move(1)
def standardizing(b):
    x = _float(b, range(2, 5))
    axis = b.axis(x)
    gain, shift = (_weight(b, x, b.fixed_length(x, axis)) for _ in range(2))
    if b.choice(True, False):
        b.let(f"npx.layer_norm({x}, {gain}, {shift}, axis={axis}, eps=0.1)")
        return
    moving, how = f"np.zeros_like({gain}), np.ones_like({gain})", "fix_gamma=False, eps=0.1"
    b.let(f"npx.batch_norm({x}, {gain}, {shift}, {moving}, axis={axis}, {how})")


@move(4)
def sliding(b):
    x = _float(b, (3, 4))
    channels = b.fixed_length(x, 1)
    kernel = [min(b.choice(1, 2, 3, 3), b.fixed_length(x, a)) for a in range(2, b[x].ndim)]
    stride, pad = [b.choice(1, 1, 2) for _ in kernel], [b.choice(0, n // 2) for n in kernel]
    how = f"kernel={kernel}, stride={stride}, pad={pad}"
    if b.random.random() < 0.4:
        b.let(f"npx.pooling({x}, pool_type='{b.choice('max', 'avg', 'sum')}', {how})")
        return
    groups, filters = b.choice((1, channels), (1, max(b.lengths) % 23), (channels, channels))
    weight = _weight(b, x, filters, channels // groups, *kernel)
    how += f", dilate={[b.choice(1, 1, 1, 2) for _ in kernel]}, num_filter={filters}"
    b.let(f"npx.convolution({x}, {weight}, {how}, num_group={groups}, no_bias=True)")


@move(3)
def classic(b):
    x = _float(b, range(1, 4))
    axis = b.axis(x)
    b.let(
        b.choice(
            f"nd.{b.choice('round', 'rsqrt', 'softsign', 'stop_gradient')}({x})",
            f"nd.smooth_l1({x}, scalar=1)",
            f"nd.LeakyReLU({x}, slope=0.25)",
            f"nd.broadcast_greater({x}, {_like(b, x)})",
            f"nd.take({x}, {_positions(b)}, axis={axis})",
            f"nd.{b.choice('max', 'min')}({x}, axis={axis}, keepdims=True)",
            f"nd.slice_axis({x}, axis={axis}, begin=0, end=None)",
        )
    )


@move(2)
def customizing(b):
    x = _float(b, _ARRAYS)
    calls = f"classic({x})", f"host({x})", f"inline({x}, {_like(b, x)})"
    b.let(f"custom.{b.choice(*calls)}")


@move(3)
def sparsifying(b):
    x, stype = _float(b, [2]), b.choice("csr", "row_sparse")
    other, is_transposed = _like(b, x), b.choice(True, False)
    if b.setting.filling == "special":  # Zeros that are not stored do not turn infinity to NaN.
        raise Unsuitable
    holes = f"npx.relu({x})"
    right = other if is_transposed else f"np.transpose({other})"
    call = b.choice(
        f"dot({holes}, np.nan_to_num(np.tanh({right})), {is_transposed})",
        f"scaled({holes}, '{stype}')",
        f"added({holes}, npx.relu({other}), '{stype}')",
        f"retained({holes})",
    )
    b.let(f"sparse.{call}")


@move(1)
def controlling(b):
    x = _float(b, _ARRAYS)
    b.fixed_length(x, 0)
    b.let(f"control.{b.choice('cond', 'running_sum')}({x})")


@move(1)
def drawing(b):
    x = _float(b)
    b.let(f"np.multiply({x}, noise({x}))")


@move(6)
def sampling(b, name=None):
    """Any op of the table, on operands like those of one of its samples."""
    name = name or b.choice(*SAMPLED)
    number = b.random.randrange(len(BUILT_IN[name].samples))
    dtype, nudge = b.choice("float64", "float32"), f"np.mean(np.tanh({_float(b)}))"
    operands = [
        b.input(dtype=dtype, sample=(name, number, position))
        for position, operand in enumerate(BUILT_IN[name].samples[number][0])
        if callable(operand)
    ]
    with numpy.errstate(all="ignore"):
        count = len(oracle.library()["sample"](name, number, *(b[x] for x in operands)))
    if operands and b[operands[0]].dtype.kind == "f" and b[operands[0]].ndim and b.choice(0, 1):
        # This joins it to the program without leaving its domain.
        operands[0] = f"np.add({operands[0]}, np.astype(np.nan_to_num({nudge}), {dtype}) / 99)"
    b.let(f"sample({', '.join(map(str, [repr(name), number, *operands]))})", count)


@move(3)
def nesting(b):
    """Define a block, and call it once or twice."""
    if b.is_nested:
        raise Unsuitable
    given = list(dict.fromkeys([b.pick(), b.pick()]))
    outer = b.names, b.lines, b.unused, b.read_only
    b.names, b.lines, b.unused, b.read_only, b.is_nested = list(given), [], [], set(given), True
    try:
        for _ in range(b.choice(1, 2, 3)):
            attempt(b, b.choice(*WEIGHTED))
        lines, results = b.lines, list(dict.fromkeys(b.unused))
    finally:
        (b.names, b.lines, b.unused, b.read_only), b.is_nested = outer, False
    if not results:
        raise Unsuitable
    name = b.fresh("inner")
    body = [f"    {line}" for line in [*lines, f"return [{', '.join(results)}]"]]
    definition = ["@block", f"def {name}({', '.join(given)}):", *body]
    b.run("\n".join(definition))
    b.lines += definition
    b.let(f"{name}({', '.join(given)})", len(results))
    if b.choice(True, False):
        b.let(f"{name}({', '.join(_like(b, x) for x in given)})", len(results))


WEIGHTED = [function for function, weight in MOVES.items() for _ in range(weight)]


def attempt(b, function):
    """Make a move, with other choices if the first do not suit."""
    for _ in range(3):
        if b.has_failed:
            return
        try:
            function(b)
            return
        except Unsuitable:
            pass
