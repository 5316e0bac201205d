"""Work that outlasts a deadline is kept, so that trying again gets there."""

import pytest

from harness.media import X264, encode
from harness.network import noisy_video, read_until_done

pytest_plugins = ["harness.network"]
pytestmark = pytest.mark.concurrent


def asked_range(request):
    return tuple(map(int, request["headers"]["range"].removeprefix("bytes=").split("-")))


def second_half(request):
    """What a body that stalls halfway leaves to be fetched."""
    first, last = asked_range(request)
    return first + (last + 1 - first) // 2, last


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_gop_that_outlasts_the_deadline_is_resumed(faulty, mount, gopfs, tmp_path, scheme):
    server = faulty()
    (tmp_path / "www/lake").symlink_to(".")
    source = server.url("a.mp4") if scheme == "http" else "s3://lake/a.mp4"
    env = {"AWS_ENDPOINT_URL": server.base, "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    mounted = mount(source, timeout=1, env=env)
    mounted.json("meta.json")
    (mounted / "gops/30.mp4").stat()
    server.set(script=["stall in body"], faults=["stall"])
    with pytest.raises(TimeoutError):
        (mounted / "gops/30.mp4").read_bytes()
    stalled = server.requests()[0]
    server.set(script=[], faults=[None])
    data, _ = read_until_done(mounted / "gops/30.mp4")
    assert data == gopfs.cat(noisy_video(), "gops/30.mp4")
    assert asked_range(server.requests()[-1]) == second_half(stalled)


def test_a_moov_that_outlasts_the_deadline_is_resumed(faulty, mount_urls, gopfs, tmp_path):
    options = f"{X264}:keyint=20 -movflags faststart"
    video = encode(tmp_path / "www/long.mp4", options, frames=9000, size="16x16")
    server = faulty()
    mounted = mount_urls(server.url(video.name), timeout=1)
    server.set(script=[None, "stall in body"], faults=["stall"])
    with pytest.raises(TimeoutError):
        (mounted / "long.mp4/frames.json").read_bytes()
    stalled = server.requests()[1]
    server.set(script=[], faults=[None])
    data, _ = read_until_done(mounted / "long.mp4/frames.json")
    assert data == gopfs.cat(video, "frames.json")
    assert second_half(stalled) in map(asked_range, server.requests())
