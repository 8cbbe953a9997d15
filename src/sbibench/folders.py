"""Where the shipped workflow and the user's own plug-ins live."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the workflow inside the package; a checkout has it at the top.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]
# Jobs run inside the output folder, so the workflow tells them where it was started.
PROJECT_VARIABLE = "SBIBENCH_PROJECT"
PLUGIN_FOLDERS = {"task": "tasks", "method": "methods", "metric": "metrics", "study": "studies"}


def project_folder() -> Path:
    return Path(os.environ.get(PROJECT_VARIABLE, ".")).resolve()


def plugin_folders(folder_name: str) -> list[Path]:
    """The folders to search for one kind of plug-in, the user's first."""
    return list(dict.fromkeys([project_folder() / folder_name, WORKFLOW / folder_name]))
