"""A benchmark of simulation-based inference."""
