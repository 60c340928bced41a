"""Generated kernels under quadrature, and the solvers built on them. Internal."""
