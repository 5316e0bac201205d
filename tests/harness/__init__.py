"""What the end-to-end tests share. conftest.py turns most of it into fixtures."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Tests that sample their cases try many more, or all, with GOPFS_EXHAUSTIVE=1.
EXHAUSTIVE = os.environ.get("GOPFS_EXHAUSTIVE") == "1"
