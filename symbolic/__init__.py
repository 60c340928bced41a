"""Derivations in sympy, and printers that turn them into text, LaTeX and kernel source."""
