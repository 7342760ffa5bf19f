"""Examples of the most used operators, by their names in model files. The tests run them.

Each assumes `import opgraft as mx` and `from opgraft import autograd, nd, np`.
"""

EXAMPLES = {
    "_zeros": """
>>> nd.zeros((2, 3)).tolist()
[[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
""",
    "_ones": """
>>> nd.ones(3, dtype="int32").tolist()
[1, 1, 1]
""",
    "_full": """
>>> nd.full((1, 2), 7).tolist()
[[7.0, 7.0]]
""",
    "_arange": """
>>> nd.arange(0, 6, step=2, repeat=2).tolist()
[0.0, 0.0, 2.0, 2.0, 4.0, 4.0]
""",
    "zeros_like": """
>>> nd.zeros_like(nd.array([[1, 2]])).tolist()
[[0.0, 0.0]]
""",
    "ones_like": """
>>> nd.ones_like(nd.array([[5, 6]])).tolist()
[[1.0, 1.0]]
""",
    "_contrib_arange_like": """
>>> nd.contrib.arange_like(nd.zeros((2, 3)), axis=1).tolist()
[0.0, 1.0, 2.0]
""",
    "one_hot": """
>>> nd.one_hot(nd.array([2, 0]), depth=3).tolist()
[[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
""",
    "_random_normal": """
>>> draws = nd.random.normal(loc=5, scale=2, shape=(100, 100))
>>> draws.shape, round(float(draws.mean()))
((100, 100), 5)
""",
    "_random_uniform": """
>>> draws = nd.random.uniform(-1, 1, shape=(2, 3))
>>> draws.shape, bool(draws.abs().max() <= 1)
((2, 3), True)
""",
    "Reshape": """
>>> nd.reshape(nd.zeros((2, 3, 4)), shape=(0, -1)).shape
(2, 12)
>>> nd.reshape(nd.zeros((2, 3, 4)), shape=(-3, 0)).shape
(6, 4)
""",
    "transpose": """
>>> nd.transpose(nd.zeros((2, 3, 4)), axes=(0, 2, 1)).shape
(2, 4, 3)
""",
    "expand_dims": """
>>> nd.expand_dims(nd.zeros((2, 3)), axis=1).shape
(2, 1, 3)
""",
    "squeeze": """
>>> nd.squeeze(nd.zeros((1, 3, 1)), axis=0).shape
(3, 1)
""",
    "Flatten": """
>>> nd.flatten(nd.zeros((2, 3, 4))).shape
(2, 12)
""",
    "Concat": """
>>> nd.concat(nd.array([[1, 2]]), nd.array([[3]]), dim=1).tolist()
[[1.0, 2.0, 3.0]]
""",
    "stack": """
>>> nd.stack(nd.array([1, 2]), nd.array([3, 4]), axis=1).tolist()
[[1.0, 3.0], [2.0, 4.0]]
""",
    "SliceChannel": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> [piece.tolist() for piece in nd.split(x, num_outputs=2, axis=1, squeeze_axis=True)]
[[1.0, 3.0], [2.0, 4.0]]
""",
    "slice_axis": """
>>> x = nd.array([[1, 2, 3], [4, 5, 6]])
>>> nd.slice_axis(x, axis=1, begin=1, end=None).tolist()
[[2.0, 3.0], [5.0, 6.0]]
""",
    "slice_like": """
>>> x = nd.array([[1, 2, 3], [4, 5, 6]])
>>> nd.slice_like(x, nd.zeros((1, 2))).tolist()
[[1.0, 2.0]]
""",
    "take": """
>>> nd.take(nd.array([10, 20, 30]), nd.array([0, 5])).tolist()
[10.0, 30.0]
""",
    "pick": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.pick(x, nd.array([1, 0]), axis=1).tolist()
[2.0, 3.0]
""",
    "gather_nd": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> rows, columns = [0, 1], [1, 0]
>>> nd.gather_nd(x, nd.array([rows, columns])).tolist()
[2.0, 3.0]
""",
    "where": """
>>> nd.where(nd.array([1, 0]), nd.array([1, 2]), nd.array([8, 9])).tolist()
[1.0, 9.0]
""",
    "repeat": """
>>> nd.repeat(nd.array([1, 2]), repeats=2).tolist()
[1.0, 1.0, 2.0, 2.0]
""",
    "tile": """
>>> nd.tile(nd.array([1, 2]), reps=2).tolist()
[1.0, 2.0, 1.0, 2.0]
""",
    "reverse": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.flip(x, axis=1).tolist()
[[2.0, 1.0], [4.0, 3.0]]
""",
    "broadcast_like": """
>>> nd.broadcast_like(nd.array([[1], [2]]), nd.zeros((2, 2))).tolist()
[[1.0, 1.0], [2.0, 2.0]]
""",
    "Cast": """
>>> nd.cast(nd.array([1.9, -1.9]), dtype="int32").tolist()
[1, -1]
""",
    "broadcast_add": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.broadcast_add(x, nd.array([[1], [2]])).tolist()
[[2.0, 3.0], [5.0, 6.0]]
""",
    "broadcast_sub": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.broadcast_sub(x, nd.array([[1], [2]])).tolist()
[[0.0, 1.0], [1.0, 2.0]]
""",
    "broadcast_mul": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.broadcast_mul(x, nd.array([[1], [2]])).tolist()
[[1.0, 2.0], [6.0, 8.0]]
""",
    "broadcast_div": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.broadcast_div(x, nd.array([[1], [2]])).tolist()
[[1.0, 2.0], [1.5, 2.0]]
""",
    "add_n": """
>>> nd.add_n(nd.ones(2), nd.ones(2), nd.array([1, 2])).tolist()
[3.0, 4.0]
""",
    "_maximum": """
>>> nd.maximum(nd.array([1, 5]), 3).tolist()
[3.0, 5.0]
""",
    "clip": """
>>> nd.clip(nd.array([-2, 0.5, 2]), a_min=0, a_max=1).tolist()
[0.0, 0.5, 1.0]
""",
    "abs": """
>>> nd.abs(nd.array([-2, 3])).tolist()
[2.0, 3.0]
""",
    "square": """
>>> nd.square(nd.array([-2, 3])).tolist()
[4.0, 9.0]
""",
    "sqrt": """
>>> nd.sqrt(nd.array([4, 9])).tolist()
[2.0, 3.0]
""",
    "exp": """
>>> print(nd.exp(nd.array([0, 1])).asnumpy().round(3))
[1.    2.718]
""",
    "log": """
>>> print(nd.log(nd.array([1, 10])).asnumpy().round(3))
[0.    2.303]
""",
    "relu": """
>>> nd.relu(nd.array([-1, 2])).tolist()
[0.0, 2.0]
""",
    "smooth_l1": """
>>> nd.smooth_l1(nd.array([0.5, 3]), scalar=1).tolist()
[0.125, 2.5]
""",
    "dot": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.dot(x, x, transpose_b=True).tolist()
[[5.0, 11.0], [11.0, 25.0]]
""",
    "sum": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.sum(x, axis=0).tolist(), nd.sum(x).tolist()
([4.0, 6.0], [10.0])
""",
    "mean": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.mean(x, axis=1, keepdims=True).tolist()
[[1.5], [3.5]]
""",
    "max": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.max(x, axis=1).tolist()
[2.0, 4.0]
""",
    "min": """
>>> x = nd.array([[1, 2], [3, 4]])
>>> nd.min(x, axis=0).tolist()
[1.0, 2.0]
""",
    "argmax": """
>>> nd.argmax(nd.array([[1, 9, 9], [7, 0, 2]]), axis=1).tolist()
[1.0, 0.0]
""",
    "norm": """
>>> nd.norm(nd.array([[3, 4], [0, 2]]), axis=1).tolist()
[5.0, 2.0]
""",
    "topk": """
>>> nd.topk(nd.array([3, 9, 5]), k=2, ret_typ="value").tolist()
[9.0, 5.0]
""",
    "Activation": """
>>> nd.Activation(nd.array([-1, 3]), act_type="softsign").tolist()
[-0.5, 0.75]
""",
    "LeakyReLU": """
>>> nd.LeakyReLU(nd.array([-4, 2]), act_type="leaky", slope=0.25).tolist()
[-1.0, 2.0]
""",
    "softmax": """
>>> nd.softmax(nd.array([[1, 1], [0, 200]]), axis=-1).tolist()
[[0.5, 0.5], [0.0, 1.0]]
""",
    "SoftmaxActivation": """
>>> nd.SoftmaxActivation(nd.ones((1, 4))).tolist()
[[0.25, 0.25, 0.25, 0.25]]
""",
    "FullyConnected": """
>>> weight, bias = nd.array([[1, 1], [1, -1]]), nd.array([0, 10])
>>> nd.FullyConnected(nd.array([[3, 2]]), weight, bias, num_hidden=2).tolist()
[[5.0, 11.0]]
""",
    "Convolution": """
>>> images, weight = nd.ones((8, 3, 32, 32)), nd.ones((16, 3, 5, 5))
>>> nd.Convolution(images, weight, kernel=(5, 5), num_filter=16, no_bias=True).shape
(8, 16, 28, 28)
""",
    "Pooling": """
>>> image = nd.arange(16).reshape(1, 1, 4, 4)
>>> nd.Pooling(image, kernel=(2, 2), stride=(2, 2), pool_type="max")[0, 0].tolist()
[[5.0, 7.0], [13.0, 15.0]]
""",
    "UpSampling": """
>>> nd.UpSampling(nd.array([[[[1, 2]]]]), scale=2, sample_type="nearest")[0, 0].tolist()
[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]
""",
    "BatchNorm": """
>>> gamma, beta, mean, variance = nd.ones(1), nd.zeros(1), nd.array([3]), nd.array([4])
>>> nd.BatchNorm(nd.array([[1], [7]]), gamma, beta, mean, variance, eps=0).tolist()
[[-1.0], [2.0]]
""",
    "L2Normalization": """
>>> print(nd.L2Normalization(nd.array([[3, 4]])).asnumpy().round(3))
[[0.6 0.8]]
""",
    "Dropout": """
>>> nd.Dropout(nd.ones(3), p=0.5).tolist()
[1.0, 1.0, 1.0]
>>> with autograd.train_mode():
...     y = nd.Dropout(nd.ones(1000), p=0.5)
>>> sorted(set(y.tolist()))
[0.0, 2.0]
""",
    "Embedding": """
>>> table = nd.array([[0, 1], [10, 11], [20, 21]])
>>> nd.Embedding(nd.array([2, 0]), table, input_dim=3, output_dim=2).tolist()
[[20.0, 21.0], [0.0, 1.0]]
""",
    "SequenceMask": """
>>> steps = nd.ones((3, 2))  # (time, batch)
>>> nd.SequenceMask(steps, nd.array([1, 3]), use_sequence_length=True).tolist()
[[1.0, 1.0], [0.0, 1.0], [0.0, 1.0]]
""",
    "BlockGrad": """
>>> x = nd.array([3])
>>> x.attach_grad()
>>> with autograd.record():
...     y = x * nd.BlockGrad(x)
>>> y.backward()
>>> y.tolist(), x.grad.tolist()
([9.0], [3.0])
""",
    "MakeLoss": """
>>> x = nd.array([3])
>>> x.attach_grad()
>>> with autograd.record():
...     y = nd.MakeLoss(x * x, grad_scale=0.5)
>>> y.backward()
>>> y.tolist(), x.grad.tolist()
([9.0], [3.0])
""",
    "SoftmaxOutput": """
>>> x = nd.zeros((1, 2))
>>> x.attach_grad()
>>> with autograd.record():
...     y = nd.SoftmaxOutput(x, label=nd.array([1]))
>>> y.backward()
>>> y.tolist(), x.grad.tolist()
([[0.5, 0.5]], [[0.5, -0.5]])
""",
    "Custom": """
>>> class Double(mx.operator.CustomOp):
...     def forward(self, is_train, req, in_data, out_data, aux):
...         self.assign(out_data[0], req[0], 2 * in_data[0])
>>> @mx.operator.register("doubled")
... class DoubleProp(mx.operator.CustomOpProp):
...     def create_operator(self, ctx, shapes, dtypes):
...         return Double()
>>> nd.Custom(nd.array([1, 2]), op_type="doubled").tolist()
[2.0, 4.0]
""",
    "_npi_array": """
>>> np.array([1, 2])
array([1., 2.])
>>> np.array([1, 2], dtype="int32")
array([1, 2], dtype=int32)
""",
    "_npi_zeros": """
>>> np.zeros(3)
array([0., 0., 0.])
""",
    "_npi_ones": """
>>> np.ones((1, 2))
array([[1., 1.]])
""",
    "_npi_full": """
>>> np.full(2, 0.5)
array([0.5, 0.5])
""",
    "_npi_arange": """
>>> np.arange(1, 7, 2)
array([1., 3., 5.])
""",
    "_npi_zeros_like": """
>>> np.zeros_like(np.ones(2, dtype="int32"))
array([0, 0], dtype=int32)
""",
    "_npi_stack": """
>>> np.stack([np.zeros((2, 3)), np.ones((2, 3))], axis=-1).shape
(2, 3, 2)
""",
    "_npi_concatenate": """
>>> np.concatenate([np.zeros(2), np.ones(1)])
array([0., 0., 1.])
""",
    "_npi_split": """
>>> np.split(np.arange(4), [1])
[array([0.]), array([1., 2., 3.])]
""",
    "_npi_reshape": """
>>> np.reshape(np.arange(6), (-1, 2)).shape
(3, 2)
""",
    "_npi_expand_dims": """
>>> np.expand_dims(np.zeros(3), axis=0).shape
(1, 3)
""",
    "_npi_squeeze": """
>>> np.squeeze(np.zeros((1, 3, 1))).shape
(3,)
""",
    "_npi_where": """
>>> np.where(np.array([1, -2]) > 0, 1.0, -1.0)
array([ 1., -1.])
""",
    "_npi_sum": """
>>> x = np.array([[1, 2], [3, 4]])
>>> np.sum(x, axis=0), np.sum(x)
(array([4., 6.]), array(10.))
""",
    "_npi_argmax": """
>>> np.argmax(np.array([[1, 9], [7, 0]]), axis=1)
array([1, 0], dtype=int64)
""",
    "_npi_dot": """
>>> x = np.array([[1, 2], [3, 4]])
>>> np.dot(x, np.array([1, -1]))
array([-1., -1.])
""",
    "_npi_exp": """
>>> np.exp(np.array([0, 1])).round(3)
array([1.   , 2.718])
""",
    "_npi_maximum": """
>>> np.maximum(np.array([-1, 2]), 0)
array([0., 2.])
""",
    "_npi_linalg_norm": """
>>> np.linalg.norm(np.array([[3, 4], [0, 2]]), axis=1)
array([5., 2.])
""",
    "_npi_random_randint": """
>>> dice = np.random.randint(1, 7, size=1000)
>>> int(dice.min()), int(dice.max())
(1, 6)
""",
    "_npi_random_uniform": """
>>> np.random.uniform(-1, 1, size=(2, 3)).shape
(2, 3)
""",
}
