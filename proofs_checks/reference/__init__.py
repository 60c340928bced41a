"""Code written from the definitions, which shares nothing with the derivation or solvers."""
