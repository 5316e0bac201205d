"""The Python package of the plain build, under a name that the fixture `gopfs` doesn't hide."""

import sys

from harness.program import PLAIN

FOLDER = PLAIN.parent / "fs/python"
sys.path.insert(0, str(FOLDER))

import gopfs as package  # noqa: E402

__all__ = ["FOLDER", "package"]
