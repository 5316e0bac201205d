"""Work that outlasts a deadline is kept, so that trying again gets there."""

import errno

import pytest

from harness.network import noisy_video

pytest_plugins = ["harness.network"]
pytestmark = pytest.mark.concurrent


def read_until_done(path):
    """The bytes, and how many tries timed out."""
    for failures in range(40):
        try:
            return path.read_bytes(), failures
        except OSError as error:
            if error.errno != errno.ETIMEDOUT:
                raise
    pytest.fail("trying again never gets there")


def test_a_gop_that_outlasts_the_deadline_is_resumed(faulty, mount, gopfs):
    server = faulty()
    mounted = mount(server.url("a.mp4"), timeout=1)
    mounted.json("meta.json")
    (mounted / "gops/30.mp4").stat()
    server.set(script=["stall in body"], faults=["stall"])
    with pytest.raises(TimeoutError):
        (mounted / "gops/30.mp4").read_bytes()
    first, last = map(int, server.requests()[0]["headers"]["range"][6:].split("-"))
    server.set(script=[], faults=[None])
    data, _ = read_until_done(mounted / "gops/30.mp4")
    assert data == gopfs.cat(noisy_video(), "gops/30.mp4")
    half = first + (last + 1 - first) // 2
    assert server.requests()[-1]["headers"]["range"] == f"bytes={half}-{last}"
