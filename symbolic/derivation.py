"""From a model to its whole derivation."""

from dataclasses import dataclass
from functools import cache

from replicakit.spec import Model
from replicakit.symbolic.ansatz import derive_eigen_overlaps
from replicakit.symbolic.heat import derive_variations
from replicakit.symbolic.limits import derive_limit, outer_unit
from replicakit.symbolic.priors import derive_prior
from replicakit.symbolic.records import Part, Section
from replicakit.symbolic.replica import derive_potential, derive_state_evolution
from replicakit.symbolic.threshold_units import derive_channel


@dataclass(frozen=True, slots=True)
class Derived:
    """The sections in reading order, and the model's generated modules by their role."""

    sections: tuple[Section, ...]
    parts: dict[str, Part]


@cache
def derive_model(model: Model) -> Derived:
    if model.regime is None:
        units = int(model.K)
        parts = {"channel": derive_channel(model.name, model.output, units)}
        before, after = [derive_eigen_overlaps()], []
    else:
        units = 1
        parts = {
            "channel": derive_channel("unit", outer_unit(model.output), units),
            "limit": derive_limit(model.output, model.regime),
        }
        before, after = [], [parts["limit"].section]
    parts |= {"prior": derive_prior(model.prior, units), "evolution": derive_potential()}
    sections = (
        parts["evolution"].section,
        *before,
        parts["prior"].section,
        parts["channel"].section,
        derive_variations(units),
        derive_state_evolution(units),
        *after,
    )
    return Derived(sections, parts)
