"""The ingredients of the proof of the replica formula (Aubin et al. 2018, section 4), as checks."""
