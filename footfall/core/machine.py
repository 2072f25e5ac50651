"""What this process may really use: affinity and container limits count."""

import os
import socket
from pathlib import Path

import psutil

from footfall.core.reports import Process

CGROUP = Path("/sys/fs/cgroup")


def this_process() -> Process:
    return Process(os.getpid(), socket.gethostname())


def cores(cgroup: Path = CGROUP) -> int:
    allowed = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
    quota = _numbers(cgroup / "cpu.max") or _numbers(
        cgroup / "cpu/cpu.cfs_quota_us", cgroup / "cpu/cpu.cfs_period_us"
    )
    return max(1, min(allowed, quota[0] // quota[1])) if quota else allowed


def memory_bytes(cgroup: Path = CGROUP) -> int:
    limit = _numbers(cgroup / "memory.max") or _numbers(cgroup / "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limit])


def held_bytes(process: psutil.Process) -> int:
    """Without the pages that it shares: torch's CUDA libraries alone are 250 MB of those."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))  # macOS does not count them apart


def _numbers(*paths: Path) -> list[int]:
    """The numbers in cgroup files; none where there is no limit ("max", or -1 in version 1)."""
    words = [word for path in paths if path.exists() for word in path.read_text().split()]
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []
