"""Underwater image formation and the simulated camera."""
