"""Training and running symbols: MXNet's Module API."""

from opgraft.module.base_module import BaseModule
from opgraft.module.bucketing_module import BucketingModule
from opgraft.module.module import Module
from opgraft.module.python_module import PythonLossModule, PythonModule
from opgraft.module.sequential_module import SequentialModule

__all__ = [
    "BaseModule",
    "BucketingModule",
    "Module",
    "PythonLossModule",
    "PythonModule",
    "SequentialModule",
]
