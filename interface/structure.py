"""The generated module of a model's own output. It is derived once, and then kept in the cache."""

import hashlib
import math
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import replicakit.symbolic
from replicakit.deadline import deadline
from replicakit.errors import InputError
from replicakit.formula import Node
from replicakit.numeric.binding import cache_folder, load_module
from replicakit.row_law import row_scale
from replicakit.spec import Model

if TYPE_CHECKING:
    from replicakit.symbolic.records import Part

DERIVATION_SECONDS = 20.0
Key = tuple[Node, int | None, int, bool]


def reach(model: Model) -> int:
    """Fields beyond it are negligible."""
    deviation = 1.0
    if model.K == 1:
        mean, root = row_scale(model)
        deviation = math.hypot(mean[0], root[0, 0])
    return 2 ** max(0, math.ceil(math.log2(12 * deviation)))


def _key(model: Model) -> Key:
    """All that the derivation depends on; the prior only says how far the fields reach."""
    return model.output, None if model.regime else int(model.K), reach(model), model.probabilistic


def derive_structure(model: Model) -> "Part":
    return _derive(_key(model))


@lru_cache(maxsize=8)
def _derive(key: Key) -> "Part":
    from replicakit.symbolic.classify import classify  # sympy is slow to import

    late = (
        f"sympy did not finish with this output in {DERIVATION_SECONDS:g} s: simplify the formula"
    )
    try:
        with deadline(DERIVATION_SECONDS, late):
            return classify(*key)
    except InputError:
        raise
    except (ArithmeticError, MemoryError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"sympy cannot analyse this output ({error}): simplify it") from None


@cache
def _generator() -> bytes:
    here, symbolic = Path(__file__).parent, Path(replicakit.symbolic.__file__).parent
    paths = [here / "formula.py", *sorted(symbolic.rglob("*.py"))]
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, paths)) + metadata.version("sympy").encode()
    ).digest()


def _sealed(source: bytes) -> bytes:
    return source + f"# {hashlib.sha256(source).hexdigest()}\n".encode()


def structure(model: Model) -> ModuleType:
    return _structure(_key(model))


@lru_cache(maxsize=256)
def _structure(key: Key) -> ModuleType:
    name = f"replicakit_model_{hashlib.sha256(_generator() + repr(key).encode()).hexdigest()[:20]}"
    with suppress(OSError):
        stored = (cache_folder() / f"{name}.py").read_bytes()
        if _sealed(stored[:-67]) == stored:
            return load_module(name, stored)
    from replicakit.symbolic.printers.code import DOUBLE, print_module

    return load_module(name, _sealed((print_module(_derive(key), DOUBLE) or "").encode()))
