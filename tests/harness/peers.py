"""Runs code in other Pythons than the tests' own. scripts/check-python sets them up."""

import subprocess

from harness import ROOT
from harness.package import FOLDER
from harness.program import environment

TORCH_PYTHON = ROOT / ".deps/torchcodec/bin/python"


def run_python(python, code, folder, *arguments, env=None):
    """What the code prints. It is saved as a file in `folder`, for spawned workers to import."""
    (folder / "main.py").write_text(code)
    command = [python, "main.py", *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, env=environment(env), text=True)


def run_with_torch(code, folder, *arguments, env=None):
    paths = {"PYTHONPATH": f"{FOLDER}:{ROOT}/docs/examples"}
    return run_python(TORCH_PYTHON, code, folder, *arguments, env=paths | (env or {}))
