"""Where MXNet 1.9 keeps `IntervalSampler`."""

from opgraft.gluon.data import sampler
from opgraft.gluon.data.sampler import IntervalSampler

__all__ = ["IntervalSampler", "sampler"]
