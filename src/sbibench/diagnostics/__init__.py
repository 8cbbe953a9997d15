"""Tests of a fit that need no reference, which metrics and `sbibench.api` share."""
