"""What the end-to-end tests share. conftest.py turns most of it into fixtures."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
