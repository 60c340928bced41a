"""From a model to the objects that solve it, by way of its generated kernels."""

from functools import lru_cache

from replicakit.errors import InputError
from replicakit.numeric.ansatz import Exchangeable, OneFreeEigenvalue
from replicakit.numeric.arithmetic import DOUBLE, Arithmetic
from replicakit.numeric.families.atoms import AtomicPrior
from replicakit.numeric.families.gaussian import GaussianPrior
from replicakit.numeric.families.many_units import ManyUnits
from replicakit.numeric.families.threshold_units import ThresholdUnits
from replicakit.numeric.generated import INDEX
from replicakit.numeric.system import System
from replicakit.spec import Model


def module_names(model: Model) -> dict[str, str]:
    if model.digest not in INDEX:
        raise InputError(f"no kernels for {model}: make the model with replicakit.model")
    return INDEX[model.digest]


def _units(model: Model) -> int:
    """The number of fields in a kernel. Infinitely many units act as one."""
    return 1 if model.regime else int(model.K)


def build_prior(model: Model, math: Arithmetic = DOUBLE) -> GaussianPrior | AtomicPrior:
    kernels = math.module(module_names(model)["prior"])
    family = AtomicPrior if kernels.FAMILY == "atoms" else GaussianPrior
    return family(kernels, _units(model), math)


def build_channel(model: Model, math: Arithmetic = DOUBLE) -> ThresholdUnits:
    return ThresholdUnits(math.module(module_names(model)["channel"]), _units(model), math)


@lru_cache(maxsize=16)
def build_system(model: Model, math: Arithmetic = DOUBLE) -> System:
    prior, channel = build_prior(model, math), build_channel(model, math)
    derived = DOUBLE.module(module_names(model)["evolution"])
    if model.regime is None:
        return System(prior, channel, Exchangeable(_units(model)), derived, math)
    limit = math.module(module_names(model)["limit"])
    return System(prior, ManyUnits(limit, channel), OneFreeEigenvalue(limit), derived, math)
