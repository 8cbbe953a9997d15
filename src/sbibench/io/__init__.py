"""Stored results, the layout of a run's folder, and users' files."""
