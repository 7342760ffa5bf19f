"""The layers of `gluon.nn` that MXNet 1.9 keeps here."""

from opgraft.gluon.nn import DeformableConvolution, ModulatedDeformableConvolution

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]
