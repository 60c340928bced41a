"""Priors and channels by structure. Each family owns its quadrature and its labels."""
