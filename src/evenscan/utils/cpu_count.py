"""The number of CPUs that this process may use. Bundled in model packages."""

import math
import os
from pathlib import Path

SLURM_CPU_VARIABLE = "SLURM_CPUS_PER_TASK"
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")


def get_available_cpu_count() -> int:
    """Return the least of the CPU affinity mask, the cgroup quotas and the Slurm allocation.

    A container's quota does not change the affinity mask, and not every Slurm site sets the mask
    of a job to its allocation.
    """
    cpu_counts = [_get_affinity_cpu_count(), *_list_cgroup_quotas()]
    slurm_cpu_count = os.environ.get(SLURM_CPU_VARIABLE)
    if slurm_cpu_count:
        cpu_counts.append(int(slurm_cpu_count))
    return min(cpu_counts)


def limit_native_threads() -> None:
    """Make torch and NumPy obey a quota or an allocation. Call this before importing them."""
    cpu_count = get_available_cpu_count()
    if SLURM_CPU_VARIABLE in os.environ or cpu_count < _get_affinity_cpu_count():
        os.environ.setdefault("OMP_NUM_THREADS", str(cpu_count))


def _get_affinity_cpu_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _list_cgroup_quotas() -> list[int]:
    """List the quotas, in CPUs, of this process's cgroups and their ancestors."""
    try:
        membership_lines = os.fsdecode(CGROUP_MEMBERSHIP_PATH.read_bytes()).splitlines()
    except OSError:  # not Linux
        return []
    quotas = []
    for line in membership_lines:
        _, controllers, group_name = line.split(":", maxsplit=2)
        if not controllers:  # cgroup v2
            mount_point, file_names = CGROUP_ROOT, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount_point, file_names = CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(group_name.lstrip("/"))
        for directory in (group, *group.parents):
            quotas.append(_read_cgroup_quota(mount_point / directory, file_names))
    return [quota for quota in quotas if quota is not None]


def _read_cgroup_quota(directory: Path, file_names: list[str]) -> int | None:
    """Return the quota in CPUs, rounded up, from files that hold a CPU time and its period."""
    try:
        cpu_time, period = " ".join((directory / name).read_text() for name in file_names).split()
    except OSError:
        return None
    if cpu_time in ("max", "-1"):
        return None
    return math.ceil(int(cpu_time) / int(period))
