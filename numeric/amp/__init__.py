"""Approximate message passing: Algorithm 1 of Aubin et al. 2018, in the model's own units."""
