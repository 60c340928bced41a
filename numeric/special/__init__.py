"""Special functions that the generated kernels call. All tail safety lives here."""
