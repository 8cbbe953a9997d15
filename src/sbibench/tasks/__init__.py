"""Makes the project's and the shipped `tasks/` folders importable as `sbibench.tasks`."""

from sbibench.folders import plugin_folders

__path__ = [str(folder) for folder in plugin_folders("tasks")]
