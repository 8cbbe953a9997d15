"""Samplers of a posterior, and the checks of a density against its draws."""
