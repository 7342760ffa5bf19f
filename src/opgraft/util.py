"""Switching NumPy mode."""

from opgraft._frontend.mode import is_np_array, is_np_shape, reset_np, set_np

__all__ = ["is_np_array", "is_np_shape", "reset_np", "set_np"]
