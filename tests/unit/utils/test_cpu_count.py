import os
from unittest import mock

import pytest

from evenscan.utils import cpu_count
from evenscan.utils.cpu_count import get_available_cpu_count, limit_native_threads


@pytest.fixture
def write_cgroup_files(tmp_path, monkeypatch):
    """Simulate a machine with 64 CPUs, and return a function that writes its cgroup files."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setattr(cpu_count, "CGROUP_ROOT", tmp_path / "root")
    monkeypatch.setattr(cpu_count, "CGROUP_MEMBERSHIP_PATH", tmp_path / "membership")

    def write_files(membership, contents):
        (tmp_path / "membership").write_text(membership)
        for name, content in contents.items():
            path = tmp_path / "root" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)

    with mock.patch.dict(os.environ):
        os.environ.pop("SLURM_CPUS_PER_TASK", None)
        os.environ.pop("OMP_NUM_THREADS", None)
        yield write_files


def test_cpu_count_is_limited_by_the_slurm_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert get_available_cpu_count() == 1


@pytest.mark.parametrize(
    ("membership", "contents", "expected_count"),
    [
        ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "50000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 64),
        ("0::/\n", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/a/b\n", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "800000 100000"}, 4),
        # With cgroup v1, Docker mounts the container's own group as the root.
        (
            "2:cpu,cpuacct:/docker/1f\n0::/\n",
            {"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"},
            3,
        ),
        ("1:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ("0::/\n", {}, 64),
    ],
)
def test_cpu_count_is_limited_by_the_cgroup_quota(
    write_cgroup_files, membership, contents, expected_count
):
    write_cgroup_files(membership, contents)
    assert get_available_cpu_count() == expected_count


@pytest.mark.parametrize(
    ("quota", "user_environment", "expected_value"),
    [("200000", {}, "2"), ("max", {}, None), ("200000", {"OMP_NUM_THREADS": "5"}, "5")],
)
def test_native_threads_follow_the_quota_unless_the_user_set_them(
    write_cgroup_files, quota, user_environment, expected_value
):
    write_cgroup_files("0::/\n", {"cpu.max": f"{quota} 100000"})
    os.environ.update(user_environment)
    limit_native_threads()
    assert os.environ.get("OMP_NUM_THREADS") == expected_value
