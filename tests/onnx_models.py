"""Small ONNX models in the standard's own text, for the importer's tests and its fuzzer."""

import re

import numpy
import onnx
from onnx import numpy_helper


def model(opset, inputs, body, outputs="y", functions="", **weights):
    """A weight is an array, or the shape of a random one. `$1,2` in the body is a constant."""
    constants = {}

    def constant(match):
        dtype = "float32" if "." in match[2] else "int64"
        values = numpy.array(match[2].split(","), dtype)
        constants[name := f"constant{len(constants)}"] = values[0] if match[1] == "#" else values
        return name

    body = re.sub(r"([$#])(-?[\d.]+(?:,-?[\d.]+)*)", constant, body)
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    result = onnx.parser.parse_model(f"{header} test ({inputs}) => () {{ {body} }} {functions}")
    result.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    rng = numpy.random.default_rng(0)
    for name, given in (weights | constants).items():
        data = rng.uniform(0.1, 1, given).astype("float32") if type(given) is tuple else given
        result.graph.initializer.append(numpy_helper.from_array(numpy.asarray(data), name))
    return result


IMAGES, TOKENS = "float[n, 3, h, w] x", "int64[n, t] x"

MODELS = {
    "classifier": model(
        7,
        IMAGES,
        """a = Conv<pads = [1, 1, 1, 1]>(x, w, b)
        c = BatchNormalization(a, gain, shift, mean, variance)
        d = Clip<min = 0.0, max = 6.0>(c)
        e = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(d)
        f = Dropout<ratio = 0.0>(e)
        g = GlobalAveragePool(f)
        i = Flatten(g)
        j = Gemm<transB = 1>(i, last, offset)
        y = Softmax(j)""",
        **dict.fromkeys(["b", "gain", "shift", "mean", "variance"], (4,)),
        w=(4, 3, 3, 3),
        last=(2, 4),
        offset=(2,),
    ),
    "attention": model(
        11,
        TOKENS,
        """s = Shape(x)
        n = Gather(s, #0)
        t = Gather(s, #1)
        batch = Unsqueeze<axes = [0]>(n)
        steps = Unsqueeze<axes = [0]>(t)
        places = Range(#0, t, #1)
        words = Gather(table, x)
        where = Gather(table, places)
        e = Add(words, where)
        q = MatMul(e, w)
        split = Concat<axis = 0>(batch, steps, $2, $-1)
        r = Reshape(q, split)
        heads = Transpose<perm = [0, 2, 1, 3]>(r)
        keys = Transpose<perm = [0, 2, 3, 1]>(r)
        scores = MatMul(heads, keys)
        scaled = Div(scores, #8.0)
        weights = Softmax<axis = 3>(scaled)
        mixed = MatMul(weights, heads)
        back = Transpose<perm = [0, 2, 1, 3]>(mixed)
        y = Reshape(back, $0,0,-1)""",
        table=(16, 4),
        w=(4, 6),
    ),
    "expansion as PyTorch writes it": model(
        14,
        TOKENS,
        """s = Shape(x)
        n = Slice(s, $0, $1)
        asked = Concat<axis = 0>(n, $-1,-1)
        rank = Shape(asked)
        ones = ConstantOfShape<value = int64[1] {1}>(rank)
        marks = Mul(ones, #-1)
        kept = Equal(asked, marks)
        shape = Where(kept, ones, asked)
        first = Expand(token, shape)
        words = Gather(table, x)
        all = Concat<axis = 1>(first, words)
        y = Trilu<upper = 0>(all)""",
        token=(1, 1, 4),
        table=(16, 4),
    ),
    "padding as TensorFlow has it": model(
        13,
        IMAGES,
        """a = Conv<auto_pad = "SAME_UPPER", strides = [2, 3], group = 3>(x, w)
        b = MaxPool<auto_pad = "SAME_LOWER", kernel_shape = [3, 2], strides = [2, 1]>(a)
        y = AveragePool<auto_pad = "SAME_UPPER", kernel_shape = [2, 3], strides = [1, 2]>(b)""",
        w=(6, 1, 3, 2),
    ),
    "decoder": model(
        11,
        IMAGES,
        """a = ConvTranspose<strides = [2, 2], pads = [0, 1, 1, 0]>(x, w, b)
        c = InstanceNormalization(a, b, b)
        s = Shape(x)
        space = Slice(s, $2, $4)
        own = Shape(c)
        front = Slice(own, $0, $2)
        sizes = Concat<axis = 0>(front, space)
        d = Resize<mode = "linear">(c, nothing, nothing, sizes)
        e = Pad<mode = "reflect">(d, $0,0,1,2,0,0,2,-1)
        f = Resize(e, nothing, $1.0,1.0,2.0,1.5)
        y = DepthToSpace<blocksize = 2, mode = "CRD">(f)""",
        w=(3, 4, 3, 3),
        b=(4,),
        nothing=(0,),
    ),
    "lengths through floats": model(
        9,
        IMAGES,
        """s = Shape(x)
        real = Cast<to = 1>(s)
        scaled = Mul(real, $1.0,1.0,0.5,1.5)
        whole = Floor(scaled)
        shape = Cast<to = 7>(whole)
        ones = ConstantOfShape<value = float[1] {2}>(shape)
        y = Upsample<mode = "linear">(ones, $1.0,1.0,2.0,2.0)
        z = Softmax<axis = 2>(x)""",
        "y z",
    ),
    "recurrent": model(
        14,
        "float[t, n, 3] x, int32[n] lengths",
        """y, h, c = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, r, b, lengths)
        z, g = GRU<hidden_size = 2, direction = "reverse">(x, gw, gr, gb, lengths)
        u, v = GRU<hidden_size = 2, linear_before_reset = 1>(x, gw, gr, gb, lengths)""",
        "y h c z g u v",
        w=(2, 8, 3),
        r=(2, 8, 2),
        b=(2, 16),
        gw=(1, 6, 3),
        gr=(1, 6, 2),
        gb=(1, 12),
    ),
    "choices and functions": model(
        18,
        "float[n, 1, t] x",
        """s = Shape<start = 1, end = 2>(x)
        is_one = Equal(s, $1)
        flat = If(is_one) <
            then_branch = a () => (float[n, t] squeezed) { squeezed = Squeeze(x, $1) },
            else_branch = b () => (float[n, t] same) { same = ReduceSum<keepdims = 0>(x, $1) }>
        total = ReduceSum<keepdims = 0>(flat)
        is_positive = Greater(total, #0.0)
        y = If(is_positive) <
            then_branch = c () => (float[n, t] up) { up = local.Leak<slope = 0.25>(flat) },
            else_branch = d () => (float[n, t] down) { down = Mul(flat, w) }>""",
        functions="""<domain: "local", opset_import: ["" : 18]>
        Leak<slope>(x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }""",
        w=(1,),
    ),
    "detector": model(
        16,
        "float[n, t, 4] x",
        """scores = Transpose<perm = [0, 2, 1]>(x)
        kept = NonMaxSuppression(x, scores, $3, $0.2, $-0.5)
        pairs = Gather<axis = 1>(kept, $0,2)
        y = GatherND(x, pairs)
        count = Shape(y)
        blank = ConstantOfShape(count)
        z, best = TopK<axis = 1>(x, $2)""",
        "y z best blank",
    ),
    "newest layers": model(
        23,
        "float[n, t, 4] x",
        """a = RMSNormalization(x, w)
        b = Attention<q_num_heads = 2, kv_num_heads = 2, is_causal = 1>(a, a, a)
        c = LayerNormalization(b, w, w)
        d = Gelu<approximate = "tanh">(c)
        y, z = Split<axis = 1, num_outputs = 2>(d)""",
        "y z",
        w=(4,),
    ),
}
