"""The memory and the cores that a process may use, and work that would need more."""

import sys

import pytest
from support import Traced

import opgraft as mx
from opgraft import nd, np
from opgraft._core.process import cgroups

NONE = sys.maxsize
GROUPS = {
    "systemd": (
        "0::/user.slice/job.scope",
        {
            "user.slice/memory.max": "1000",
            "user.slice/cpu.max": "max 100000",
            "user.slice/job.scope/memory.max": "max",
            "user.slice/job.scope/cpu.max": "250000 100000",
            "other.slice/memory.max": "10",
        },
        (1000, 3),
    ),
    "Slurm on version 1": (
        "5:memory:/slurm/job:7\n4:cpuset:/other\n3:cpu,cpuacct:/slurm/job:7\n0::/",
        {
            "memory/memory.limit_in_bytes": "9223372036854771712",
            "memory/slurm/job:7/memory.limit_in_bytes": "2000",
            "cpu/slurm/cpu.cfs_quota_us": "200000",
            "cpu/slurm/cpu.cfs_period_us": "100000",
            "cpu/slurm/job:7/cpu.cfs_quota_us": "-1",
            "cpu/slurm/job:7/cpu.cfs_period_us": "100000",
            "cpu/other/cpu.cfs_quota_us": "1",
            "cpu/other/cpu.cfs_period_us": "100000",
        },
        (2000, 2),
    ),
    "a container": ("0::/", {"memory.max": "3000", "cpu.max": "50000 100000"}, (3000, 1)),
    "a container that sees the host's path": (
        "5:memory:/docker/abc",
        {"memory/memory.limit_in_bytes": "4000"},
        (4000, NONE),
    ),
    "no groups": (None, {}, (NONE, NONE)),
}


@pytest.mark.skipif(sys.platform == "win32", reason="names a folder with a colon")
@pytest.mark.parametrize(("memberships", "files", "limits"), GROUPS.values(), ids=GROUPS)
def test_the_tightest_limit_of_a_group_or_its_ancestors_holds(
    tmp_path, monkeypatch, memberships, files, limits
):
    for name, text in {**files, **({"own": memberships} if memberships else {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "_MEMBERSHIPS", tmp_path / "own")
    monkeypatch.setattr(cgroups, "_MOUNT", tmp_path)
    assert (cgroups.memory_limit(), cgroups.core_limit()) == limits


PRODUCTS = {
    "dot": lambda x: np.dot(x[:, None], x[None]),
    "summed": lambda x: np.matmul(x[:, None], x[None]).sum(),
    "einsum": lambda x: np.einsum("i,j->ij", x, x),
    "kron": lambda x: np.kron(x, x),
    "outer, summed": lambda x: np.outer(x, x).sum(),
}


@pytest.mark.parametrize("product", PRODUCTS.values(), ids=PRODUCTS)
def test_a_product_that_cannot_fit_is_refused(product, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block, long = Traced(product), np.ones(10**7)
    for length in 3, 4, 5:
        block(np.ones(length))
    for call in product, block:
        with pytest.raises(MemoryError, match="10000000") as raised:
            call(long)
        assert isinstance(raised.value, mx.MXNetError)
    assert block(np.ones(5)).sum() == 25


def test_a_sparse_product_that_cannot_fit_is_refused():
    column = nd.ones((10**6, 1)).tostype("csr")
    with pytest.raises(MemoryError, match="stored values"):
        nd.dot(column, nd.ones((1, 10**6)).tostype("csr"))


def test_a_product_beyond_a_groups_limit_is_refused(monkeypatch):
    for module in "_core.process.memory", "_ops.linalg.products":
        monkeypatch.setattr(f"opgraft.{module}.memory_size", lambda: 2**20)
    assert nd.dot(nd.ones((2, 1000)), nd.ones((1000, 2))).shape == (2, 2)
    with pytest.raises(MemoryError, match=r"the result float32\[1000, 1000\]"):
        nd.dot(nd.ones((1000, 2)), nd.ones((2, 1000)))
