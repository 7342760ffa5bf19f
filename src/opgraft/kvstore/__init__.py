"""Stores that sum arrays over devices and workers, and can apply an optimizer to the sums."""

from opgraft._core.homes import adopt as _adopt
from opgraft._core.process import job as _job
from opgraft.kvstore import _launcher
from opgraft.kvstore._base import KVStoreBase
from opgraft.kvstore._create import create
from opgraft.kvstore._local import KVStore, TestStore

__all__ = ["KVStore", "KVStoreBase", "TestStore", "create"]
_adopt(__name__)

if _job.has_started_several():
    _launcher.end_job_on_error(_launcher.terminate)
