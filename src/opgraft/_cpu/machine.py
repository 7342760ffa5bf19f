"""The processor that code is generated for."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from llvmlite import binding

from opgraft._core.process.locks import cached_property
from opgraft._core.types import DType


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    has_vectors = True

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def target(self) -> tuple[str, str, str, str]:
        # The linker for Windows may put constants beyond the reach of a 32-bit offset.
        code_model = "large" if "windows" in self.triple else "small"
        return self.triple, self.name, self.features, code_model

    @cached_property
    def vector_bytes(self) -> int:
        features = self.features.split(",")
        return 64 if "+avx512f" in features else 32 if "+avx" in features else 16

    def supports(self, op: str, dtype: DType) -> bool:
        from opgraft._cpu import arithmetic  # Code that comes from the disk never needs it.

        return arithmetic.supports(op, dtype)

    def lanes(self, dtype: DType) -> int:
        return self.vector_bytes // dtype.itemsize

    def register_tile(self, dtype: DType, width: Any) -> tuple[int, int]:
        """Three quarters of the vector registers hold sums; the rest feed them."""
        lanes = self.lanes(dtype)
        most = 2 if self.is_x86 and self.vector_bytes < 64 else 4
        needed = max(1, -(-width // lanes)) if isinstance(width, int) else most
        vectors = -(-needed // -(-needed // most))  # Panels of equal width leave no thin stub.
        return (6 if vectors == most else 8), vectors * lanes


@functools.cache
def host() -> Processor:
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every platform; the name still implies most.
        features = ""
    return Processor(binding.get_process_triple(), binding.get_host_cpu_name(), features)
