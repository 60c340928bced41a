"""Energies of restricted Boltzmann machines, and exact searches of their landscapes."""
