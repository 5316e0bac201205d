"""Fragmented MP4 is read by its own boxes, and only as far as needed."""

import io
import json
import random
import subprocess

import numpy as np
import pytest

from harness import fragments
from harness.corpus import made_once
from harness.exact import Sound, assert_gops_and_clips_exact, assert_in_sync
from harness.media import X264, encode, ffmpeg, ffprobe, framemd5
from harness.pictures import assert_same, load, rgb

pytest_plugins = ["harness.network"]

EMPTY = "-movflags frag_keyframe+empty_moov"
# File name: how a plain MP4 is copied into it.
LAYOUTS = {
    "recorder.mp4": EMPTY,
    "samples_in_moov.mp4": "-movflags frag_keyframe",
    "edit_list.mp4": "-movflags frag_keyframe+delay_moov -output_ts_offset 2",
    "dash.mp4": "-movflags dash+frag_keyframe+global_sidx",
    "cmaf_chunks.mp4": "-movflags cmaf -frag_duration 150000",
    "moof_per_track.mp4": f"{EMPTY}+separate_moof+omit_tfhd_offset",
    "every_frame.mp4": "-movflags frag_every_frame+delay_moov",
    "smooth_streaming.mp4": "-f ismv",
    "pcm.mov": f"{EMPTY} -c:a pcm_s16le",
}
GOP, GOPS, SIZE = 10, 150, (160, 120)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    out = tmp_path_factory.mktemp("plain") / "plain.mp4"
    return encode(out, f"{X264}:keyint=20:bframes=3", frames=50, audio="-c:a aac")


def _make_long(folder):
    options = f"{X264}:keyint={GOP}:bframes=2:qp=8 -preset ultrafast {fragments.RELATIVE}"
    encode(folder / "mfra.mp4", options, frames=GOP * GOPS, size="{}x{}".format(*SIZE))


@pytest.fixture(scope="module")
def long():
    """It has an mfra."""
    return made_once("fragments", f"{GOP} {GOPS} {SIZE}", _make_long) / "mfra.mp4"


@pytest.fixture(scope="module")
def pictures(long):
    return rgb(long, *SIZE)


def rearranged(long, name, folder):
    layouts = fragments.INDEXED | fragments.UNINDEXED | fragments.MISLEADING
    data = long.read_bytes()
    out = folder / f"{name}.mp4"
    out.write_bytes(data if name == "mfra" else layouts[name](*fragments.split(data)))
    return out


def keyframes(source):
    packets = ffprobe(source, "-select_streams V:0 -show_entries packet=pts,pos,flags")["packets"]
    return [(packet["pts"], int(packet["pos"])) for packet in packets if "K" in packet["flags"]]


def cached_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_exact_and_leaves_nothing_in_the_cache(mount, plain, tmp_path, name):
    source = tmp_path / name
    ffmpeg("-i", plain, "-c copy", LAYOUTS[name], source)
    video = mount(source)
    assert_gops_and_clips_exact(source, video, clips=2)
    assert video.json("meta.json")["audio"]["sample_rate"] == 48000
    if name != "every_frame.mp4":  # There ffmpeg writes, and plays, audio with holes.
        assert_in_sync(Sound(source), video / "clips/23-41.mp4", range(23, 41))
    gops = video.json_lines("gops.jsonl")
    assert [(gop["pts"], gop["offset"]) for gop in gops] == keyframes(source)
    assert cached_bytes(video.cache_dir) == 0


def test_a_recording_that_was_cut_off_has_the_frames_that_ffmpeg_decodes(gopfs, plain, tmp_path):
    whole = tmp_path / "whole.mp4"
    ffmpeg("-i", plain, "-c copy", EMPTY, whole)
    data = whole.read_bytes()
    *_, (_, moof, _), (_, mdat, _), (_, mfra, _) = fragments.top_level(data)
    packets = ffprobe(whole, "-select_streams V:0 -show_entries packet=pos")["packets"]
    border = int(packets[-4]["pos"])
    for end in [moof + 3, moof + 30, mdat + 4, border - 1, border, border + 9, mfra - 1, mfra + 20]:
        source = tmp_path / f"{end}.mp4"
        source.write_bytes(data[:end])
        command = f"ffmpeg -v quiet -i {source} -fps_mode passthrough -pix_fmt rgb24 -f rawvideo -"
        raw = subprocess.run(command.split(), stdout=subprocess.PIPE, check=True).stdout
        expected = np.frombuffer(raw, np.uint8).reshape(-1, 96, 128, 3)
        assert_same(np.load(io.BytesIO(gopfs.cat(source, "clips/0-.npy"))), expected, end)


@pytest.mark.parametrize("damage", ["zeros", "restart"])
def test_what_is_irregular_is_left_to_the_scan(gopfs, plain, tmp_path, damage):
    source = tmp_path / "a.mp4"
    ffmpeg("-i", plain, "-an -c copy", fragments.RELATIVE, source)
    head, parts = fragments.split(source.read_bytes())
    tail = {"zeros": bytes(5000), "restart": parts[2]}[damage]
    source.write_bytes(head + b"".join(parts) + tail)
    assert json.loads(gopfs.cat(source, "meta.json"))["frames"] == len(framemd5(source))


def test_a_count_too_large_for_memory_is_named_as_damage(gopfs, plain, tmp_path):
    source = tmp_path / "a.mp4"
    ffmpeg("-i", plain, "-an -c copy", fragments.RELATIVE, source)
    data = bytearray(source.read_bytes())
    count_at = data.index(b"trun") + 8
    data[count_at : count_at + 4] = (1 << 27).to_bytes(4)
    source.write_bytes(data)
    done = gopfs("cat", source, "frames/0.npy", status=1)
    assert not done.stdout
    assert f"{source}: cannot read the container: a size in it is damaged" in done.stderr


@pytest.mark.parametrize("name", ["mfra", *fragments.INDEXED, *fragments.UNINDEXED])
def test_the_first_frame_takes_little_of_a_remote_file(mount, server, long, pictures, name):
    source = rearranged(long, name, server.root)
    video = mount(server.url(source))
    assert_same(load(video / "frames/0.npy"), pictures[0])
    stats = server.stats()
    share = 0.07 if name in fragments.UNINDEXED else 0.05
    assert stats["body_bytes"] < share * source.stat().st_size
    assert stats["requests"] < 1.3 * GOPS
    assert video.json("meta.json")["frames"] == GOP * GOPS
    assert_same(load(video / f"frames/{GOP * GOPS - 1}.npy"), pictures[-1])


@pytest.mark.parametrize(("name", "at_once"), [("mfra", 32), ("nested_sidx", 32), ("bare", 2)])
def test_moofs_are_fetched_many_at_once(gopfs, serve, long, tmp_path, name, at_once):
    server = serve(tmp_path, delay_ms=100 if at_once > 2 else 5)
    gopfs.cat(server.url(rearranged(long, name, tmp_path)), "meta.json")
    assert server.stats()["peak_concurrency"] >= at_once


@pytest.mark.parametrize("name", fragments.MISLEADING)
def test_an_index_or_a_search_that_misleads_changes_nothing(gopfs, server, long, name):
    source = rearranged(long, name, server.root)
    mdats = [at for kind, at, _ in fragments.top_level(source.read_bytes()) if kind == "mdat"]
    gops = gopfs.json_lines("cat", server.url(source), "gops.jsonl")
    assert [(gop["offset"], gop["frames"]) for gop in gops] == [(at + 8, GOP) for at in mdats]


def test_small_fragments_come_in_bulk(gopfs, server):
    options = f"{X264}:keyint=50 -movflags frag_every_frame+empty_moov"
    source = encode(server.root / "a.mp4", options, frames=1000, size="64x48")
    assert json.loads(gopfs.cat(server.url(source), "meta.json"))["frames"] == 1000
    assert server.stats()["requests"] < 30


def test_with_its_table_cached_a_frame_costs_one_request(mount, server, long, pictures):
    source = rearranged(long, "mfra", server.root)
    first = mount(server.url(source))
    first.json("meta.json")
    assert cached_bytes(first.cache_dir) < 0.02 * source.stat().st_size
    sizes = [len(part) for part in fragments.split(source.read_bytes())[1]]
    frames = random.Random(1).sample(range(GOP * GOPS), 64)
    server.reset()
    video = mount(server.url(source), cache_dir=first.cache_dir)
    for frame in frames:
        assert_same(load(video / f"frames/{frame}.npy"), pictures[frame])
    stats = server.stats()
    assert stats["requests"] <= 70
    assert stats["body_bytes"] <= 1.2 * sum(sizes[frame // GOP] for frame in frames)


def test_a_first_use_ends_by_its_deadline_and_the_next_goes_on(gopfs, serve, long, tmp_path):
    server = serve(tmp_path, delay_ms=15)
    url = server.url(rearranged(long, "bare", tmp_path))
    for tries in range(1, 60):
        done = gopfs("cat", "--timeout=300ms", url, "meta.json", status=None)
        if done.returncode == 0:
            break
        assert "time" in done.stderr, tries
    assert tries > 1
    assert json.loads(done.stdout)["frames"] == GOP * GOPS


def test_without_a_cache_directory_progress_earns_time(gopfs, serve, long, tmp_path):
    server = serve(tmp_path, delay_ms=30)
    url = server.url(rearranged(long, "bare", tmp_path))
    meta = json.loads(gopfs.cat(url, "meta.json", "--timeout=1s", "--cache-dir="))
    assert meta["frames"] == GOP * GOPS


def test_without_an_etag_progress_earns_time(gopfs, faulty, long, tmp_path):
    server = faulty(etag=None, delay=0.03)
    url = server.url(rearranged(long, "bare", tmp_path / "www").name)
    assert json.loads(gopfs.cat(url, "meta.json", "--timeout=1s"))["frames"] == GOP * GOPS


def test_the_scan_limit_counts_only_the_remote_bytes_that_are_read(gopfs, server, long):
    source = rearranged(long, "sidx", server.root)

    def meta(where, limit):
        return json.loads(gopfs.cat(where, "meta.json", f"--scan-limit={limit}", "--cache-dir="))

    assert "scan_limit" in meta(server.url(source), 5000)["error"]
    assert meta(server.url(source), source.stat().st_size // 20)["frames"] == GOP * GOPS
    assert meta(source, 1)["frames"] == GOP * GOPS


def test_in_a_pack_its_keyframe_index_tells_where_the_moofs_lie(mount, gopfs, server, long):
    source = rearranged(long, "bare", server.root)
    pack = gopfs.pack(server.root / "a.video", source)
    video = mount(server.url(pack)) / "000000"
    assert framemd5(video / "gops/140.mp4") == framemd5(long)[140 * GOP : 141 * GOP]
    assert server.stats()["body_bytes"] < 0.05 * source.stat().st_size


@pytest.mark.parametrize("name", ["recorder.mp4", "edit_list.mp4"])
def test_rewriting_a_part_keeps_the_sound_in_place(gopfs, plain, tmp_path, name):
    source, pack, clip = tmp_path / name, tmp_path / "a.video", tmp_path / "clip.mp4"
    ffmpeg("-i", plain, "-c copy", LAYOUTS[name], source)
    gopfs("rewrite", "--frames=0-5", "-o", pack, source)
    clip.write_bytes(gopfs.cat(pack, "000000/clips/23-41.mp4"))
    assert_in_sync(Sound(source), clip, range(23, 41))
