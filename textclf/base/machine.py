"""What this computer has and uses."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


@cache
def core_count() -> int:
    """The cores that this process may use, within its container's quota."""
    quotas = _cgroup_values("", "cpu.max") + _cgroup_values(
        "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    )
    return min(
        [os.process_cpu_count() or 1, *(math.ceil(time / period) for time, period in quotas)]
    )


def memory_bytes() -> int:
    """The memory that this process may use, within its container's limit."""
    import psutil

    limits = _cgroup_values("", "memory.max") + _cgroup_values("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _cgroup_values(controller: str, *names: str) -> list[list[int]]:
    """The numbers in these files, for the process's control group and each above it that sets them.

    `controller` is empty for version 2. No limit is spelt `max` or -1.
    """
    group = "/"
    with suppress(OSError):
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = path
    found = []
    for level in Path(group), *Path(group).parents:
        folder = _CGROUPS / controller / level.relative_to("/")
        with suppress(OSError):
            words = [word for name in names for word in (folder / name).read_text().split()]
            if words and all(word.isdigit() for word in words):
                found.append([int(word) for word in words])
    return found


def peak_memory_mb() -> float:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e6
    if sys.platform == "linux":
        # getrusage would report the parent's peak, if that is larger.
        status = Path("/proc/self/status").read_text().partition("VmHWM:")[2]
        if status:
            return int(status.split()[0]) * 1024 / 1e6
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
