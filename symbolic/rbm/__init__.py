"""Restricted Boltzmann machines (Genovese 2022), and Hopfield's model at zero temperature."""

from replicakit.symbolic.rbm.cumulants import derive_cumulants
from replicakit.symbolic.rbm.energy import derive_energy
from replicakit.symbolic.rbm.hopfield import derive_hopfield
from replicakit.symbolic.records import Part


def rbm_parts() -> list[Part]:
    return [derive_cumulants(), derive_energy(), derive_hopfield()]
