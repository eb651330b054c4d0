"""Grids of simulations, cut into pieces that can be saved and resumed."""
