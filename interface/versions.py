"""What made a result."""

import platform
from functools import cache
from importlib import metadata

from replicakit import __version__

_LIBRARIES = ("mpmath", "numba", "numpy", "python-flint", "scipy", "sympy")


@cache
def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"replicakit": __version__, "python": platform.python_version(), **libraries}
