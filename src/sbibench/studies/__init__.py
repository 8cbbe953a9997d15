"""Makes the project's and the shipped `studies/` folders importable as `sbibench.studies`."""

from sbibench.folders import plugin_folders

__path__ = [str(folder) for folder in plugin_folders("studies")]
