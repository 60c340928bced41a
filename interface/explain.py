"""A model's derivation, for people to read."""

from replicakit import inputs
from replicakit.results import Derivation
from replicakit.spec import Model
from replicakit.symbolic.derivation import derive_model
from replicakit.symbolic.printers.latex import print_latex
from replicakit.symbolic.printers.text import print_text


def derive(model: Model) -> Derivation:
    """Every step from the model's definition to its state evolution, as text and as LaTeX."""
    sections = derive_model(inputs.require_model(model)).sections
    return Derivation(
        text=print_text(str(model), sections), latex=print_latex(str(model), sections)
    )
