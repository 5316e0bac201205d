"""A scan keeps only a table, after which reads go by range; and it goes on where it was cut off."""

import json
import random

import pytest

from harness.corpus import made_once
from harness.media import X264, encode, ffmpeg, ffprobe, framemd5
from harness.network import read_until_done
from harness.pictures import assert_same, load, rgb

pytest_plugins = ["harness.network"]

FRAMES, GOP, LOOPS, BLOCK = 60, 15, 6, 256 * 1024
H264 = f"{X264}:keyint={GOP}:bframes=2:qp=10 -preset veryfast"
BEST = f"-g {GOP} -q:v 1 -qmin 1"
# File name: the options for its video and its audio, and for the container.
RECIPES = {
    "h264.mkv": (H264, "-c:a aac", ""),
    "no_cues.mkv": (H264, "-c:a aac", "-live 1"),
    "h264.ts": (H264, "-c:a aac", ""),
    "h264.m2ts": (H264, "-c:a ac3", ""),
    "h264.flv": (H264, "-c:a aac", ""),
    "raw.h264": (H264.replace(":qp", ":repeat-headers=1:qp"), None, ""),
    "mpeg2.mpg": (f"-c:v mpeg2video -bf 2 {BEST}", "-c:a mp2", ""),
    "mpeg2.mxf": (f"-c:v mpeg2video -bf 2 {BEST}", "-c:a pcm_s16le", ""),
    "mpeg4.avi": (f"-c:v mpeg4 {BEST}", "-c:a libmp3lame", ""),
    "wmv2.wmv": (f"-c:v wmv2 {BEST}", "-c:a wmav2", ""),
    "vp8.ogv": (f"-c:v libvpx -cpu-used 8 -g {GOP} -b:v 3M", "-c:a libvorbis", ""),
    "vp9.webm": (f"-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -g {GOP} -b:v 3M", None, ""),
    "mjpeg.avi": ("-c:v mjpeg -q:v 1 -qmin 1", "-c:a pcm_s16le", ""),
    "a.gif": ("-c:v gif -pix_fmt rgb8", None, ""),
}


def seed_of(name):
    video, audio, _ = RECIPES[name]

    def make(folder):
        encode(folder / "a.nut", f"-vf noise=c0s=40:c0f=t {video}", frames=FRAMES, audio=audio)

    return made_once(f"scan-seed-{name}", f"{video} {audio} {FRAMES}", make) / "a.nut"


def long_video(name):
    """A few megabytes, which repeat a short encode."""

    def make(folder):
        container = RECIPES[name][2]
        ffmpeg(f"-stream_loop {LOOPS - 1} -i", seed_of(name), "-c copy", container, folder / name)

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
    expected = rgb(seed_of(name), 128, 96)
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
    assert framemd5(video / "clips/300-.mp4") == framemd5(seed_of(source.name))


@pytest.mark.parametrize("lost", [range(300), [1], [299]], ids=["all", "second", "last"])
def test_an_avi_whose_index_is_incomplete_is_scanned(gopfs, tmp_path, lost):
    source = encode(tmp_path / "a.avi", "-c:v mjpeg", frames=300, size="32x32")
    expected = framemd5(source)
    data, _, index = source.read_bytes().rpartition(b"idx1")
    entries = b"".join(index[4 + 16 * n : 20 + 16 * n] for n in range(300) if n not in lost)
    source.write_bytes(data + (entries and b"idx1" + len(entries).to_bytes(4, "little") + entries))
    (tmp_path / "clip.mp4").write_bytes(gopfs.cat(source, "clips/0-.mp4"))
    assert framemd5(tmp_path / "clip.mp4") == expected


def test_audio_that_the_file_has_only_shuffled_is_kept_in_the_cache(gopfs, tmp_path):
    options = {"frames": 50, "fps": 25, "size": "720x576", "audio": "-ac 2 -ar 48000"}
    source = encode(tmp_path / "a.dv", "-pix_fmt yuv420p", **options)
    for _ in ("scanned", "from the cache"):
        (tmp_path / "clip.mov").write_bytes(gopfs.cat(source, "clips/0-.mp4"))
        for video in (source, tmp_path / "clip.mov"):
            ffmpeg("-y -i", video, "-f s16le", video.with_suffix(".pcm"))
        assert (tmp_path / "clip.pcm").read_bytes() == (tmp_path / "a.pcm").read_bytes()


def one_gop(tmp_path):
    options = f"-vf noise=c0s=40:c0f=t -c:v mpeg4 -sc_threshold 1000000000 {BEST} -g 600"
    return encode(tmp_path / "one_gop.mkv", options, frames=FRAMES * LOOPS)


def offer(source, tmp_path):
    (tmp_path / "www" / source.name).write_bytes(source.read_bytes())
    return source.name


@pytest.mark.parametrize("name", sorted({*RECIPES, "one_gop.mkv"} - {"mjpeg.avi"}))
def test_a_scan_that_is_cut_off_goes_on_in_another_process(gopfs, faulty, tmp_path, name):
    source = long_video(name) if name in RECIPES else one_gop(tmp_path)
    size, cache = source.stat().st_size, tmp_path / "cache"
    server = faulty()
    url = server.url(offer(source, tmp_path))
    kept = []
    while True:
        server.set(script=[None] * 4, faults=[403])
        done = gopfs("cat", "--cache-dir", cache, url, "meta.json", status=None)
        if done.returncode == 0:
            break
        kept.append(stored_bytes(cache / "v2/tables"))
        assert len(kept) < 2 * size / BLOCK, done.stderr
    assert len(kept) > 1
    assert stored_bytes(cache / "v2/tables") < size / 100

    server.set(script=[], faults=[None])
    meta = json.loads(done.stdout)
    assert meta["frames"] == FRAMES * LOOPS
    server.requests()
    gopfs.cat(url, "frames/200.npy", "--cache-dir", cache)
    _version, gop = server.requests()
    first, last = gop["headers"]["range"].removeprefix("bytes=").split("-")
    assert int(last) - int(first) < 2.5 * size / meta["gops"]
    for path in ("frames.json", "gops.jsonl", f"clips/0-.{meta['extension']}"):
        assert gopfs.cat(url, path, "--cache-dir", cache) == gopfs.cat(source, path), path


@pytest.mark.concurrent
@pytest.mark.parametrize("cache", ["cache", None])
def test_a_mount_and_its_reads_end_by_the_deadline_and_get_there(faulty, mount, tmp_path, cache):
    source = long_video("h264.ts")
    server = faulty(script=[None] * 3, faults=["stall"])
    url = server.url(offer(source, tmp_path))
    video = mount(url, timeout=1, cache_dir=tmp_path / cache if cache else "")
    assert "trying again goes on" in video.log
    server.set(script=[None] * 3, faults=["stall"])
    with pytest.raises(TimeoutError):
        (video / "frames.json").read_bytes()
    server.set(script=[], faults=[None])
    data, _ = read_until_done(video / "frames.json")
    assert len(json.loads(data)["frames"]) == FRAMES * LOOPS


def test_a_local_file_above_the_scan_limit_opens(gopfs, tmp_path):
    """A hole of 1.5 GiB, in an element that Matroska's readers skip, follows the header."""
    data, hole = long_video("no_cues.mkv").read_bytes(), 3 << 29
    cluster = data.index(b"\x1f\x43\xb6\x75")
    with (tmp_path / "large.mkv").open("wb") as file:
        file.write(data[:cluster] + b"\xec\x01" + hole.to_bytes(7, "big"))
        file.seek(hole, 1)
        file.write(data[cluster:])
    (tmp_path / "gop.mp4").write_bytes(gopfs.cat(tmp_path / "large.mkv", "gops/20.mp4"))
    assert framemd5(tmp_path / "gop.mp4") == framemd5(seed_of("no_cues.mkv"))[:GOP]


@pytest.mark.concurrent
@pytest.mark.parametrize("name", ["h264.mkv", "h264.ts"])
def test_a_large_local_file_gives_what_one_pass_over_it_does(gopfs, server, name):
    """From 16 MiB on, its halves are scanned at once. A remote one's never are."""
    source = server.root / name
    ffmpeg("-stream_loop 25 -i", seed_of(name), "-c copy", source)
    assert source.stat().st_size > 16 << 20
    for path in ("frames.json", "gops.jsonl", "clips/700-.mp4"):
        assert gopfs.cat(source, path) == gopfs.cat(server.url(source), path), path


def test_a_table_counts_against_the_memory_budget(mount_urls, tmp_path):
    frames = 20000
    seed = encode(tmp_path / "seed.mkv", frames=100, size="16x16")
    ffmpeg(f"-stream_loop {frames // 100 - 1} -i", seed, "-c copy", tmp_path / "long.mkv")
    folder = mount_urls(tmp_path / "long.mkv")
    before = folder.stats()["memory"]
    assert folder.json("long.mkv/meta.json")["frames"] == frames
    assert 6 * frames < folder.stats()["memory"] - before < 40 * frames
