"""How much more memory this process can use, and giving back what it has freed."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# For cgroup v2 and v1: the mount, the files of the limit and of its use, and the entry of
# memory.stat for cached files, which count as used and are given up on demand.
_CGROUP_FILES = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": (
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
}


def free_memory(root: Path = Path("/")) -> int:
    """The bytes left under the tightest cap: the machine's, the process's or a container's."""
    left = [psutil.virtual_memory().available, *_left_under_rlimits(), *_left_in_cgroups(root)]
    return max(0, min(left))


def release_memory() -> None:
    """Give freed memory back to the system. glibc would keep most of an unloaded network's."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _left_under_rlimits() -> Iterator[int]:
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, size in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            limit, _ = resource.getrlimit(kind)
            if limit != resource.RLIM_INFINITY:
                yield limit - size


def _left_in_cgroups(root: Path) -> Iterator[int]:
    try:
        memberships = (root / "proc/self/cgroup").read_text("utf-8", "replace").splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controller, name = membership.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        mount, limit, used, cached = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / mount / level
            # A level can be hidden from a container, and one with no limit holds "max".
            with suppress(OSError, ValueError):
                left = int((folder / limit).read_bytes()) - int((folder / used).read_bytes())
                stat = (folder / "memory.stat").read_text("ascii").split()
                yield left + int(stat[stat.index(cached) + 1])
