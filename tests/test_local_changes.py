"""A local source that changes under a mount gives ESTALE, never bytes of two versions."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from harness.noise import noise_folder


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(1_000_000)
        file.write(bytes(500_000))


def replace(path):
    """With the same size and time, so that only the inode tells."""
    Path(shutil.copy2(path, path.with_suffix(".new"))).replace(path)


def truncate(path):
    os.truncate(path, 1000)


@pytest.mark.parametrize("change", [overwrite, replace, truncate, Path.unlink])
def test_reads_after_a_change_are_stale(mount, tmp_path, change):
    source = Path(shutil.copy2(noise_folder() / "small_gops.mp4", tmp_path))
    mounted = mount(source)
    (mounted / "gops/0.mp4").read_bytes()
    change(source)
    for name in "gops/300.mp4", "video.mp4", "frames/700.npy":
        with pytest.raises(OSError) as failure:
            (mounted / name).read_bytes()
        assert failure.value.errno == errno.ESTALE, name
    assert f"{source}: " in mounted.log
    assert "changed" in mounted.log
