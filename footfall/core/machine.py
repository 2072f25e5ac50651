"""What this process may really use: affinity, container limits and a Slurm allocation count."""

import os
import socket
from math import prod
from pathlib import Path

import psutil

from footfall.core.reports import Process

CGROUP = Path("/sys/fs/cgroup")
OWN_GROUPS = Path("/proc/self/cgroup")


def this_process() -> Process:
    return Process(os.getpid(), socket.gethostname())


def in_slurm_job() -> bool:
    return "SLURM_JOB_ID" in os.environ


def cores(cgroup: Path = CGROUP) -> int:
    allowed = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
    quotas = [_numbers(group / "cpu.max") for group in _groups(cgroup, "")]
    quotas += [
        _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _groups(cgroup, "cpu")
    ]
    limits = [quota[0] // quota[1] for quota in quotas if quota]
    return max(1, min([allowed, *limits, *_allotted("SLURM_CPUS_ON_NODE")]))


def memory_bytes(cgroup: Path = CGROUP) -> int:
    files = [group / "memory.max" for group in _groups(cgroup, "")]
    files += [group / "memory.limit_in_bytes" for group in _groups(cgroup, "memory")]
    limits = [limit for file in files for limit in _numbers(file)]
    megabytes = _allotted("SLURM_MEM_PER_NODE") or _allotted(
        "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"
    )
    return min([psutil.virtual_memory().total, *limits, *(each * 2**20 for each in megabytes)])


def held_bytes(process: psutil.Process) -> int:
    """Without the pages that it shares: torch's CUDA libraries alone are 250 MB of those."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))  # macOS does not count them apart


def _numbers(*paths: Path) -> list[int]:
    """The numbers in cgroup files; none where there is no limit ("max", or -1 in version 1)."""
    words = [word for path in paths if path.exists() for word in path.read_text().split()]
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


def _groups(root: Path, controller: str) -> list[Path]:
    """This process's cgroup and those above it. Version 2 has no controller's name."""
    own = Path()
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
    return [root / controller / group for group in (own, *own.parents)]


def _allotted(*variables: str) -> list[int]:
    """This task's share of the product of Slurm's variables, which Slurm may not enforce.

    None where one is unset or 0, or on a login node, where `salloc` sets those for memory.
    """
    values = [os.environ.get(name, "") for name in variables]
    if "SLURM_CPUS_ON_NODE" not in os.environ or not all(v.isdecimal() and int(v) for v in values):
        return []
    tasks_here = os.environ.get("SLURM_GTIDS", "0").count(",") + 1
    return [prod(map(int, values)) // tasks_here]
