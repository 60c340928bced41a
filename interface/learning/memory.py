"""Refusing a size that cannot fit, before anything is allocated."""

from contextlib import suppress
from pathlib import Path

import psutil

from replicakit.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available() -> int:
    free = psutil.virtual_memory().available
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, int(Path(name).read_text()) - psutil.Process().memory_info().rss)
    return free


def needed(m: int, n: int, K: int, itemsize: int) -> int:
    """For X, the messages beside it, and the test samples."""
    return m * n * itemsize + 8 * (K + 2) * (12 * m + 100 * n + 500_000)


def require_room(size: float, what: str, remedy: str) -> None:
    if size > (free := available()):
        raise InputError(
            f"{what} would take {size / 1e9:.3g} GB, and {free / 1e9:.3g} GB are free: {remedy}"
        )
