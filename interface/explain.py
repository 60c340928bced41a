"""A model's derivation, for people to read."""

from collections.abc import Sequence

from replicakit import inputs
from replicakit.assemble import assemble
from replicakit.build import tuned_twin
from replicakit.results import Derivation
from replicakit.spec import Model
from replicakit.structure import derive_structure
from replicakit.symbolic.derivation import assembled_sections, derive_model
from replicakit.symbolic.families import family_part
from replicakit.symbolic.printers.latex import print_latex
from replicakit.symbolic.printers.markdown import print_markdown
from replicakit.symbolic.printers.text import print_text
from replicakit.symbolic.records import Section
from replicakit.zero_overlap import only_zero_overlap


def sections_of(model: Model) -> tuple[Section, ...]:
    if twin := tuned_twin(model):
        return derive_model(twin).sections
    found = derive_structure(model)
    if only_zero_overlap(model):
        return found.section, family_part("multi_index").section
    _, families, symmetry = assemble(model)
    parts = [found, *map(family_part, families)]
    return assembled_sections(parts, symmetry, gaussian=model.prior.gaussian)


def printed(title: str, sections: Sequence[Section]) -> Derivation:
    return Derivation(
        text=print_text(title, sections),
        latex=print_latex(title, sections),
        markdown=print_markdown(title, sections),
    )


def derive(model: Model) -> Derivation:
    """Every step from the model's definition to its state evolution."""
    return printed(str(inputs.require_model(model)), sections_of(model))
