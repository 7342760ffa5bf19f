"""Asking which of MXNet's build options opgraft has the equivalent of."""

from __future__ import annotations

from importlib.util import find_spec
from typing import ClassVar, NamedTuple

from opgraft._core.device import num_gpus
from opgraft._core.errors import ArgumentError

__all__ = ["Feature", "Features", "feature_list"]

_PRESENT = "INT64_TENSOR_SIZE LAPACK PROFILER"
_ABSENT = (
    "BLAS_APPLE BLAS_ATLAS BLAS_MKL BLAS_OPEN CAFFE CPU_AVX CPU_AVX2 CPU_SSE CPU_SSE2 CPU_SSE3 "
    "CPU_SSE4A CPU_SSE4_1 CPU_SSE4_2 CUDA_RTC CUDNN CUTENSOR CXX14 DEBUG F16C "
    "JEMALLOC MKLDNN NCCL ONEDNN OPENCV OPENMP SIGNAL_HANDLER SSE TENSORRT TVM_OP"
)


class Feature(NamedTuple):
    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


def feature_list() -> list[Feature]:
    return [
        Feature("CUDA", num_gpus() > 0),
        Feature("DIST_KVSTORE", find_spec("mpi4py") is not None),
        *(Feature(name, True) for name in _PRESENT.split()),
        *(Feature(name, False) for name in _ABSENT.split()),
    ]


class Features(dict[str, Feature]):
    """`feature_list`, by name."""

    instance: ClassVar[Features | None] = None

    def __new__(cls) -> Features:  # There is only one, as in MXNet.
        Features.instance = Features.instance or super().__new__(cls)
        return Features.instance

    def __init__(self) -> None:
        super().__init__((feature.name, feature) for feature in feature_list())

    def is_enabled(self, feature_name: str) -> bool:
        if feature_name.upper() not in self:
            raise ArgumentError(f"no feature is named {feature_name!r}; they are {', '.join(self)}")
        return self[feature_name.upper()].enabled
