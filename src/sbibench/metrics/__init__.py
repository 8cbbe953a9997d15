"""Makes the project's and the shipped `metrics/` folders importable as `sbibench.metrics`."""

from sbibench.folders import plugin_folders

__path__ = [str(folder) for folder in plugin_folders("metrics")]
