"""All that the rest of opgraft uses of this back end."""

from opgraft._cpu.arithmetic import supports
from opgraft._cpu.region import compiled, is_native, plan
from opgraft._cpu.routines.executable import Executable
from opgraft._cpu.sparse import add_scaled, csr_dot

__all__ = ["Executable", "add_scaled", "compiled", "csr_dot", "is_native", "plan", "supports"]
