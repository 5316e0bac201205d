"""Videos whose packets, marks or times are not plain frames are exact, however they are read."""

import json
import random
import shutil

import pytest

from harness import boxes
from harness.boxes import Box
from harness.media import X264, X265, encode, ffmpeg, framemd5, gop_files
from harness.program import Gopfs, Mount
from harness.reported import NAMES, assert_all_exact, reported_folder
from harness.server import Server

TRUNCATED = ["cut_fragment.mp4"]  # pack takes these for unfinished downloads.
PACKED = [name for name in NAMES if name not in TRUNCATED]


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    """views(name) gives the video's directories: local, over HTTP, and in a remote pack."""
    folder, work = reported_folder(), tmp_path_factory.mktemp("reported")
    Gopfs().pack(work / "all.video", *(folder / name for name in PACKED))
    with Server(folder) as files, Server(work) as packs:
        (work / "urls").write_text("".join(f"{files.url(name)}\n" for name in NAMES))
        with (
            Mount(folder, work) as local,
            Mount(None, work, "--list", work / "urls") as remote,
            Mount(packs.url("all.video"), work) as packed,
        ):

            def directories(name):
                in_pack = [packed / f"{PACKED.index(name):06}"] if name in PACKED else []
                return local / f"{name}.d", remote / f"{name}.d", *in_pack

            yield directories


@pytest.mark.parametrize("name", NAMES)
def test_frames_and_cuts_are_exact_locally_remotely_and_in_a_pack(views, name):
    assert_all_exact(reported_folder() / name, *views(name))


def frame_counts(views, names):
    return [json.loads((views(name)[0] / "meta.json").read_bytes())["frames"] for name in names]


def test_a_pack_has_a_row_for_each_frame_and_verifies(gopfs, views, tmp_path):
    inputs = [reported_folder() / name for name in PACKED]
    videos = gopfs.json_lines("pack", "--json", "-o", tmp_path / "a.video", *inputs)
    assert [video["rows"] for video in videos] == frame_counts(views, PACKED)
    gopfs("verify", "--decode", tmp_path / "a.video")


def test_a_pack_of_hevc_that_was_entered_late_verifies(gopfs, tmp_path):
    whole = encode(tmp_path / "whole.ts", f"{X265}:keyint=12", frames=36)
    data = whole.read_bytes()
    (late := tmp_path / "late.ts").write_bytes(data[len(data) // 5 // 188 * 188 :])
    [video] = gopfs.json_lines("pack", "--json", "-o", tmp_path / "a.video", late)
    assert video["rows"] == 24
    gopfs("verify", "--decode", tmp_path / "a.video")


def test_a_keyframe_of_vp8_that_is_cut_short_is_no_frame(gopfs, mount, tmp_path):
    whole = encode(tmp_path / "whole.ivf", "-c:v libvpx -g 12 -keyint_min 12", frames=13)
    (short := tmp_path / "short.ivf").write_bytes(whole.read_bytes()[:-100])
    assert framemd5(*gop_files(mount(short))) == framemd5(whole)[:12]


REGROUPED = ["fields.mts", "few_pts.mpg", "h264_b.avi", "joined.ts", "late_h264.ts", "raw.hevc"]
REGROUPED += ["repeated_pts.mkv", "uncoded.avi", "vp9_hidden.webm", "xvid_b.avi"]


def test_remuxing_keeps_every_frame_and_gives_an_index(gopfs, mount, tmp_path):
    inputs = [reported_folder() / name for name in REGROUPED]
    videos = gopfs.json_lines("pack", "--json", "--remux", "-o", tmp_path / "a.video", *inputs)
    assert [video["no_index"] for video in videos] == [None] * len(inputs)
    packed = mount(tmp_path / "a.video")
    assert framemd5(*(packed / f"{n}/video.mp4" for n in range(len(inputs)))) == framemd5(*inputs)
    gopfs("verify", "--decode", tmp_path / "a.video")


@pytest.mark.parametrize(("name", "cause"), [("vp9_alpha.webm", "alpha"), ("uncoded_b.avi", "hid")])
def test_remuxing_refuses_what_an_mp4_would_lose(gopfs, tmp_path, name, cause):
    source = shutil.copy(reported_folder() / name, tmp_path / f"a{name[name.index('.') :]}")
    assert cause in gopfs("pack", "--remux", "-o", tmp_path / "a.video", source, status=1).stderr
    assert not (tmp_path / "a.video").exists()


def test_encoding_keeps_every_frame_in_its_place(gopfs, mount, tmp_path):
    names = ["fields.mts", "h264_b.avi", "two_edits.mov", "vp8_hidden.webm", "xvid_b.avi"]
    inputs = [reported_folder() / name for name in names]
    gopfs("pack", "--codec", "h264", "--crf", 0, "-o", tmp_path / "a.video", *inputs)
    packed = mount(tmp_path / "a.video")
    assert framemd5(*(packed / f"{n}/video.mp4" for n in range(len(inputs)))) == framemd5(*inputs)


@pytest.mark.parametrize(
    ("name", "gops"),
    [("msvideo1.avi", 2), ("animation.mov", 3), ("ffv1.mkv", 5), ("animation.gif", 1)],
)
def test_keyframes_are_found_where_decoding_can_start(views, name, gops):
    assert json.loads((views(name)[0] / "meta.json").read_bytes())["gops"] == gops


# Options, given a GOP's length, the B-frames in a row and whether GOPs are open; and containers.
OLD = "-q:v 6 -sc_threshold 1000000000 -g {gop}"
CODECS = [
    (X264 + ":keyint={gop}:bframes={b}:open-gop={open}", "mp4 mov mkv ts avi flv h264 nut"),
    (X265 + ":keyint={gop}:bframes={b}:open-gop={open}", "mp4 mkv ts hevc"),
    (f"-c:v mpeg1video {OLD} -bf {{b}}", "mp4 mpg avi mkv"),
    (f"-c:v mpeg2video {OLD} -bf {{b}}", "mp4 vob ts mkv m2v"),
    (f"-c:v mpeg4 {OLD} -bf {{b}}", "mp4 mov avi mkv ts"),
    ("-c:v libxvid -q:v 6 -g {gop} -bf {b}", "avi"),
    (f"-c:v msmpeg4 {OLD}", "avi mkv wmv"),
    ("-c:v libvpx -cpu-used 8 -g {gop}", "webm ivf avi"),
    ("-c:v libvpx-vp9 -cpu-used 8 -g {gop}", "mp4 webm ivf"),
    ("-c:v libsvtav1 -preset 12 -g {gop}", "mkv ivf"),
    ("-c:v libtheora -g {gop}", "ogv mkv"),
    ("-c:v ffv1 -g {gop}", "mkv avi nut"),
]


def random_video(rng, options, container, folder):
    frames = rng.randrange(20, 45)
    structure = {"gop": rng.choice([2, 5, 9, 16]), "b": rng.randrange(4), "open": rng.randrange(2)}
    edits = rng.choice([0, 1, 2]) if container in ("mp4", "mov") else 0
    # FFmpeg is no judge of edits in MPEG-1, nor of jumps into open GOPs: test_edits.py has those.
    edits *= "mpeg1" not in options
    options = options.format(**structure | ({"open": 0} if edits == 2 else {}))
    path = encode(folder / f"a.{container}", options, frames=frames, fps=25, size="96x64")
    if edits == 1:
        ffmpeg(f"-ss {rng.uniform(0, 0.5):.3f} -i", path, "-c copy", path := path.with_stem("b"))
    elif edits == 2:
        movie = Box.load(path)
        starts = sorted(rng.sample(range(2, frames - 8), 2))
        boxes.set_edits(movie, *((40 * rng.randrange(2, 7), 512 * start) for start in starts))
        path.write_bytes(bytes(movie))
    return path


@pytest.mark.parametrize("seed", range(30))
def test_a_random_codec_container_gop_structure_and_edit_list_is_exact(mount, tmp_path, seed):
    rng = random.Random(seed)
    options, containers = CODECS[seed] if seed < len(CODECS) else rng.choice(CODECS[:5])
    (folder := tmp_path / "videos").mkdir()
    source = random_video(rng, options, rng.choice(containers.split()), folder)
    assert_all_exact(source, mount(folder) / f"{source.name}.d")
