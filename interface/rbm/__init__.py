"""The energy landscapes of restricted Boltzmann machines. The names in `__all__` are public."""

from replicakit.rbm.diagram import phase
from replicakit.rbm.energy import Energy
from replicakit.rbm.machine import Descent, Machine, Minimum
from replicakit.rbm.priors import Prior, prior
from replicakit.rbm.retrieval import Retrieval, retrieve
from replicakit.rbm.theory import bounds, derive, thresholds
from replicakit.results import Bound, RetrievalDiagram

__all__ = [
    "Bound",
    "Descent",
    "Energy",
    "Machine",
    "Minimum",
    "Prior",
    "Retrieval",
    "RetrievalDiagram",
    "bounds",
    "derive",
    "phase",
    "prior",
    "retrieve",
    "thresholds",
]
