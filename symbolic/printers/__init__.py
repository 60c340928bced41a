"""One derivation, printed for people and for machines."""
