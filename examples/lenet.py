"""A program for MXNet 1.x, which trains a small convolutional network on handwritten digits.

    opgraft run examples/lenet.py FOLDER

It saves a checkpoint and the held-out images in FOLDER. The data is the UCI optical digits set
(Alpaydin and Kaynak) from scikit-learn.
"""

import os
import sys

import mxnet as mx
import numpy as np
from sklearn.datasets import load_digits

EPOCHS, BATCH, TRAINING = 10, 50, 1500

folder = sys.argv[1]
os.makedirs(folder, exist_ok=True)
mx.random.seed(0)
np.random.seed(0)

images, labels = load_digits(return_X_y=True)
order = np.random.permutation(len(images))
images, labels = (images[order] / 16).astype("float32").reshape(-1, 1, 8, 8), labels[order]
training = mx.io.NDArrayIter(images[:TRAINING], labels[:TRAINING], BATCH, shuffle=True)
held_out = mx.io.NDArrayIter(images[TRAINING:], labels[TRAINING:], BATCH)

net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=16, name="conv")
net = mx.sym.Activation(net, act_type="relu", name="relu")
net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="max", name="pool")
net = mx.sym.FullyConnected(net, num_hidden=10, name="scores")
module = mx.mod.Module(mx.sym.SoftmaxOutput(net, name="softmax"))
module.fit(
    training,
    num_epoch=EPOCHS,
    initializer=mx.init.Xavier(),
    optimizer="adam",
    optimizer_params={"learning_rate": 0.01},
)

guesses = module.predict(held_out).asnumpy().argmax(axis=1)
print(f"Held-out accuracy: {np.mean(guesses == labels[TRAINING:]):.1%} of {len(guesses)} images")
module.save_checkpoint(os.path.join(folder, "lenet"), EPOCHS)
np.save(os.path.join(folder, "images.npy"), images[TRAINING:])
