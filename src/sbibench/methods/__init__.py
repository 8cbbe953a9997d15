"""Makes the project's and the shipped `methods/` folders importable as `sbibench.methods`."""

from sbibench.folders import plugin_folders

__path__ = [str(folder) for folder in plugin_folders("methods")]
