"""A scan keeps only a table, after which reads go by range; and it goes on where it was cut off."""

import json
import random

import pytest

from harness.corpus import made_once
from harness.media import X264, encode, ffmpeg, ffprobe, framemd5
from harness.network import failure_of
from harness.pictures import assert_same, load, rgb

pytest_plugins = ["harness.network"]

FRAMES, GOP, LOOPS = 60, 15, 16
NOISE = "-vf noise=c0s=40:c0f=t"
H264 = f"{X264}:keyint={GOP}:bframes=2:qp=10"
# File name: the options for its video and its audio, and for the container.
RECIPES = {
    "h264.mkv": (H264, "-c:a aac", ""),
    "no_cues.mkv": (H264, "-c:a libopus", "-live 1"),
    "h264.ts": (H264, "-c:a aac", ""),
    "h264.flv": (H264, "-c:a aac", ""),
    "mpeg2.mpg": (f"-c:v mpeg2video -bf 2 -g {GOP} -q:v 1 -qmin 1", "-c:a mp2", ""),
    "mpeg4.avi": (f"-c:v mpeg4 -g {GOP} -q:v 1 -qmin 1", "-c:a libmp3lame", ""),
    "vp9.webm": (f"-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -g {GOP} -b:v 2M", None, ""),
    "mjpeg.avi": ("-c:v mjpeg -q:v 1 -qmin 1", "-c:a pcm_s16le", ""),
}


def long_video(name):
    """Several megabytes, which repeat a short encode."""
    video, audio, container = RECIPES[name]

    def make(folder):
        short = encode(folder / "short.nut", f"{NOISE} {video}", frames=FRAMES, audio=audio)
        ffmpeg(f"-stream_loop {LOOPS - 1} -i", short, f"-c copy {container}", folder / name)

    return made_once(f"scan-{name}", f"{RECIPES[name]} {LOOPS}", make) / name


def stored_bytes(cache):
    return sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["h264.mkv", "vp9.webm", "h264.ts", "mpeg4.avi"])
def test_after_a_scan_a_frame_is_one_request_for_its_gop(mount, serve, name):
    source = long_video(name)
    size = source.stat().st_size
    server = serve(source.parent)
    with mount(server.url(name)) as first:
        assert server.stats()["body_bytes"] < 1.1 * size
        offsets = [gop["offset"] for gop in first.json_lines("gops.jsonl")] + [size]
    assert stored_bytes(first.cache_dir / "v2/tables") < size / 100

    video = mount(server.url(name), cache_dir=first.cache_dir)
    expected = rgb(source.with_name("short.nut"), 128, 96)
    gops = random.Random(name).sample(range(2, len(offsets) - 1, 2), 8)
    server.reset()
    for gop in gops:
        frame = gop * GOP + gop % GOP
        assert_same(load(video / f"frames/{frame}.npy"), expected[frame % FRAMES])
    traffic = server.stats()
    assert traffic["requests"] == len(gops)
    assert traffic["body_bytes"] <= 1.2 * sum(offsets[gop + 1] - offsets[gop] for gop in gops)


def test_an_avi_of_single_pictures_is_read_by_its_index(mount, serve):
    source = long_video("mjpeg.avi")
    server = serve(source.parent)
    video = mount(server.url(source.name), scan_limit=1)
    assert server.stats()["body_bytes"] < source.stat().st_size / 4
    packets = ffprobe(source, "-select_streams v -show_entries packet=pts,pos")["packets"]
    assert [(gop["pts"], gop["offset"]) for gop in video.json_lines("gops.jsonl")] == [
        (packet["pts"], int(packet["pos"])) for packet in packets
    ]
    assert framemd5(video / "clips/900-.mp4") == framemd5(source)[900:]


@pytest.mark.parametrize("harm", ["no index", "one entry lost"])
def test_an_avi_whose_index_is_incomplete_is_scanned(gopfs, tmp_path, harm):
    source = encode(tmp_path / "a.avi", "-c:v mjpeg", frames=300, size="32x32")
    data = source.read_bytes()
    index = data.rindex(b"idx1")
    entries = data[index + 8 : index + 24] + data[index + 40 :]
    shorter = b"idx1" + len(entries).to_bytes(4, "little") + entries
    source.write_bytes(data[:index] + (b"" if harm == "no index" else shorter))
    (tmp_path / "clip.mp4").write_bytes(gopfs.cat(source, "clips/0-.mp4"))
    assert framemd5(tmp_path / "clip.mp4") == framemd5(source)


def test_audio_that_the_file_has_only_shuffled_is_kept_in_the_cache(gopfs, tmp_path):
    options = {"frames": 50, "fps": 25, "size": "720x576", "audio": "-ac 2 -ar 48000"}
    source = encode(tmp_path / "a.dv", "-pix_fmt yuv420p", **options)
    for _ in ("scanned", "from the cache"):
        (tmp_path / "clip.mov").write_bytes(gopfs.cat(source, "clips/0-.mp4"))
        for video in (source, tmp_path / "clip.mov"):
            ffmpeg("-y -i", video, "-f s16le", video.with_suffix(".pcm"))
        assert (tmp_path / "clip.pcm").read_bytes() == (tmp_path / "a.pcm").read_bytes()


def slowly(serve, source):
    """A server that takes over a second for it, however many requests are made at once."""
    return serve(source.parent, delay_ms=60, mb_per_s=1)


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "mjpeg.avi"])
def test_a_scan_that_is_cut_off_goes_on_in_another_process(gopfs, serve, name):
    source = long_video(name)
    server = slowly(serve, source)
    tries, fetched = [], []
    while not tries or tries[-1].returncode:
        assert len(tries) < 40
        server.reset()
        tries.append(gopfs("cat", server.url(name), "frames.json", "--timeout", 1.2, status=None))
        fetched.append(server.stats()["body_bytes"])
    assert len(tries) > 1
    assert all("trying again goes on" in failed.stderr for failed in tries[:-1])
    assert tries[-1].stdout.encode() == gopfs.cat(source, "frames.json")
    for path in ("gops.jsonl", "clips/0-.mp4"):
        assert gopfs.cat(serve(source.parent).url(name), path) == gopfs.cat(source, path)
