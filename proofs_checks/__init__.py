"""Independent references, their comparison with the solvers, and the ledger. Internal."""
