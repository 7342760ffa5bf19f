"""Where MXNet 1.9 keeps `IntervalSampler`, and 2.0 its loaders of images."""

from opgraft._core.process.on_demand import on_demand as _on_demand
from opgraft.gluon.data import sampler
from opgraft.gluon.data.sampler import IntervalSampler

__all__ = ["IntervalSampler", "sampler"]
__getattr__ = _on_demand(__name__, "vision")
