"""The checks of restricted Boltzmann machines."""
