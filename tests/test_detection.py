"""What the recorded detection calls cannot show: differences from MXNet, and mistakes."""

import numpy
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft import nd


def test_a_mask_scales_each_tap_of_a_convolution():
    x, weight = nd.array(draw(2, 2, 4, 4)), nd.array(draw(3, 2, 2, 2, seed=1))
    scales = nd.array([0.5, 2, -1, 0]).reshape(1, 4, 1, 1)
    how = {"kernel": (2, 2), "pad": (1, 1), "num_filter": 3, "no_bias": True}
    found = nd.contrib.ModulatedDeformableConvolution(
        x, nd.zeros((2, 8, 5, 5)), scales.broadcast_to((2, 4, 5, 5)), weight, **how
    )
    assert_close(found, nd.Convolution(x, weight * scales.reshape(1, 1, 2, 2), **how), 1e-5)


def test_a_box_that_starts_left_of_the_image_is_converted_too():
    kept = nd.contrib.box_nms(nd.array([[0, 1, -2, 0, 4, 2]]), out_format="center")
    assert kept.asnumpy().tolist() == [[0, 1, 1, 1, 6, 2]]


def test_mining_keeps_the_minimum_number_of_negatives():
    anchors = nd.contrib.MultiBoxPrior(nd.zeros((1, 1, 3, 3)), sizes=[0.3])
    *_, classes = nd.contrib.MultiBoxTarget(
        anchors,
        nd.array([[[0, 0, 0, 0.3, 0.3]]]),
        nd.array(draw(1, 2, 9)),
        negative_mining_ratio=1,
        minimum_negative_samples=4,
    )
    assert numpy.sort(classes.asnumpy()[0]).tolist() == [-1] * 4 + [0] * 4 + [1]


@pytest.mark.parametrize("pool", [nd.ROIPooling, nd.contrib.ROIAlign])
def test_a_region_of_an_image_beyond_the_batch_is_refused(pool):
    with pytest.raises(mx.MXNetError, match="batch of only 1"):
        pool(nd.ones((1, 1, 4, 4)), nd.array([[1, 0, 0, 2, 2]]), (2, 2), 1.0)


def test_a_symbol_infers_the_parameters_of_a_deformable_convolution():
    net = mx.sym.contrib.DeformableConvolution(
        mx.sym.var("x"), mx.sym.var("offset"), kernel=(3, 3), num_filter=4
    )
    arguments, outputs, _ = net.infer_shape(x=(1, 2, 5, 5), offset=(1, 18, 3, 3))
    assert (arguments[2:], outputs) == ([(4, 2, 3, 3), (4,)], [(1, 4, 3, 3)])


POOLED = {"spatial_scale": 1, "output_dim": 1, "pooled_size": 2, "group_size": 2}


@pytest.mark.parametrize(
    "pool",
    [
        lambda F, x, rois: F.contrib.PSROIPooling(x, rois, **POOLED),
        lambda F, x, rois: F.contrib.DeformablePSROIPooling(x, rois, no_trans=True, **POOLED),
        lambda F, x, rois: F.contrib.RROIAlign(x, F.concat(rois, rois.sum(1, True)), (2, 2), 1),
    ],
)
def test_a_graph_follows_a_changing_number_of_regions(pool):
    block = mx.gluon.nn.HybridLambda(pool)
    block.hybridize(strict=True)
    for count in 2, 3, 5, 1, 0:
        images = nd.array(draw(1, 4, 5 + count, 6))
        rois = nd.array(abs(draw(count, 5, seed=count)) * [0, 1, 1, 4, 4])
        assert_close(block(images, rois), pool(nd, images, rois).asnumpy())
