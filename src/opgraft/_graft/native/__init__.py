"""Operators in C++ and CUDA libraries: `ffi` has opgraft's own ABI, and `v11` MXNet's."""
