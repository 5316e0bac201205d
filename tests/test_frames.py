"""Decoded files hold the pixels that ffmpeg gives: frames, arrays of frames and contact sheets."""

import errno
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness.corpus import MISORDERED, NAMES
from harness.media import X264, X265, encode, ffmpeg, ffprobe
from harness.pictures import MATRICES, assert_same, distance, load, rgb, with_matrix

VP9 = "-c:v libvpx-vp9 -cpu-used 8"
FORMATS = {
    "bt709": (f"{X264} -colorspace bt709", "128x96"),
    "bt709_full": (f"{X264} -colorspace bt709 -color_range pc", "128x96"),
    "narrow_tail": (X264, "136x74"),
    "odd_420": (f"{VP9} -pix_fmt yuv420p", "131x75"),
    "odd_444": (f"{X264} -pix_fmt yuv444p", "131x75"),
    "422": (f"{X264} -pix_fmt yuv422p -colorspace bt709", "130x74"),
    "422_10bit_full": (f"{X264} -pix_fmt yuv422p10le -color_range pc", "128x96"),
    "jpeg_422": ("-c:v mjpeg -pix_fmt yuvj422p", "128x96"),
    "bt2020_10bit": (f"{X265} -pix_fmt yuv420p10le -colorspace bt2020nc", "128x96"),
    "grey_12bit": (f"{X265} -pix_fmt gray12le", "128x96"),
    "rgb": ("-c:v libx264rgb", "128x96"),
    "palette": ("-c:v png -pix_fmt pal8", "66x50"),
}


def short_video(folder, name):
    options, size = FORMATS[name]
    return encode(folder / f"{name}.mp4", f"-s {size} {options}", frames=2)


def upright_size(mounted, name="meta.json"):
    meta = mounted.json(name)
    return meta["width"], meta["height"]


@pytest.mark.parametrize("name", [name for name in NAMES if name not in MISORDERED])
def test_every_frame_is_exact_in_any_order(mount, corpus, name):
    video = mount(corpus / name)
    expected = rgb(corpus / name, *upright_size(video))
    numbers = range(len(expected))
    for n in random.Random(name).sample(numbers, len(numbers)):
        assert_same(load(video / f"frames/{n}.npy"), expected[n], n)
    for n in numbers:
        assert_same(load(video / f"frames/{n}.png"), expected[n], n)
    assert_same(load(video / "clips/0-.npy"), expected)
    assert not (video / f"frames/{len(expected)}.npy").exists()


@pytest.mark.parametrize("name", FORMATS)
def test_pixel_formats_and_colour_tags_convert_as_in_ffmpeg(mount, tmp_path, name):
    plain = short_video(tmp_path, name)
    for source in plain, with_matrix(plain, "90"):
        video = mount(source)
        size = upright_size(video)
        assert_same(load(video / "clips/0-2.npy"), rgb(source, *size), source.name)
        assert_same(load(video / "clips/0-2.rgb48.npy"), rgb(source, *size, deep=True), source.name)
        assert_same(load(video / "clips/0-2@50x37.npy"), rgb(source, 50, 37, scale=True))


def test_each_display_matrix_is_applied_as_in_ffmpeg(mount, tmp_path):
    plain = short_video(tmp_path, "odd_420")
    sources = [with_matrix(plain, name) for name in MATRICES]
    seen = set()
    for source in sources:
        video = mount(source)
        frame = load(video / "frames/1.png")
        assert_same(frame, rgb(source, *upright_size(video))[1], source.name)
        seen.add(frame.tobytes())
    assert len(seen) == len(MATRICES)


@pytest.mark.parametrize("size", ["224x224", "1x1", "17x301", "1000x2", "128x96"])
def test_any_size_is_scaled_as_in_ffmpeg(mount, corpus, size):
    source = corpus / "h264_open.mp4"
    video = mount(source)
    expected = rgb(source, *map(int, size.split("x")), scale=True)
    assert_same(load(video / f"frames/38@{size}.npy"), expected[38])
    assert_same(load(video / f"frames/39@{size}.png"), expected[39])
    assert_same(load(video / f"clips/7-83@{size}.npy"), expected[7:83])
    assert load(video / f"frames/38@{size}.jpg").shape == expected[38].shape


def test_frames_of_another_size_are_scaled_to_the_videos(mount, tmp_path):
    parts = [encode(tmp_path / f"{size}.ts", frames=10, size=size) for size in ("128x96", "96x64")]
    source = tmp_path / "joined.ts"
    source.write_bytes(b"".join(part.read_bytes() for part in parts))
    video = mount(source)
    size = upright_size(video)
    expected = np.concatenate([rgb(part, *size, scale=True) for part in parts])
    assert_same(load(video / "clips/0-.npy"), expected)


def test_a_16_bit_png_holds_what_the_array_does(mount, corpus):
    video = mount(corpus / "hevc_10bit.mp4")
    png = (video / "frames/33@700x40.rgb48.png").read_bytes()
    pixels = ffmpeg("-err_detect crccheck+explode -i - -pix_fmt rgb48le -f rawvideo -", input=png)
    assert pixels == load(video / "frames/33@700x40.rgb48.npy").tobytes()


@pytest.mark.parametrize(("pixels", "top"), [("gray12le", 4096), ("gray", 256)])
def test_luma_is_the_stored_values_and_never_a_blend(mount, tmp_path, pixels, top):
    depth = np.random.default_rng(1).integers(top, size=(3, 48, 72)).astype("<u2")
    source = tmp_path / "depth.mp4"
    ffmpeg(
        f"-f rawvideo -pix_fmt {pixels} -s 72x48 -i - {X265}:lossless=1",
        source,
        input=depth.astype("u1" if top == 256 else "<u2").tobytes(),
    )
    video = mount(source)
    assert_same(load(video / "clips/0-3.luma.npy"), depth)
    assert_same(load(video / "frames/2.luma.png"), depth[2])
    assert_same(load(video / "frames/1@24x16.luma.npy"), depth[1, 1::3, 1::3])
    assert_same(load(video / "frames/1@144x48.luma.npy"), depth[1].repeat(2, axis=1))
    turned = mount(with_matrix(source, "90"))
    assert_same(load(turned / "frames/1.luma.npy"), np.rot90(depth[1], -1))


def test_rgb_video_has_no_luma(gopfs, tmp_path):
    done = gopfs("cat", short_video(tmp_path, "rgb"), "frames/0.luma.npy", status=1, text=False)
    assert b"has no luma" in done.stderr


@pytest.mark.parametrize("name", ["h264_bpyramid.mp4", "rotated.mp4", "sar_colour.mp4"])
def test_a_jpeg_is_close_to_its_frame_and_always_the_same(gopfs, mount, corpus, name):
    video = mount(corpus / name)
    frames = rgb(corpus / name, *upright_size(video))
    jpeg = load(video / "frames/47.jpg")
    distances = [distance(jpeg, frame) for frame in frames]
    assert np.argmin(distances) == 47
    assert distances[47] < 3
    assert gopfs.cat(corpus / name, "frames/47.jpg") == (video / "frames/47.jpg").read_bytes()


@pytest.mark.concurrent
def test_an_array_reads_the_same_in_any_order_on_a_small_budget(mount, corpus):
    source = corpus / "hevc_open_hvc1.mp4"
    expected = rgb(source, 320, 240, scale=True)[3:88]
    path = mount(source, memory="16M") / "clips/3-88@320x240.npy"
    pixels, piece = expected.tobytes(), 300_001
    header = path.stat().st_size - len(pixels)
    starts = list(range(0, len(pixels), piece))
    random.Random(1).shuffle(starts)
    with path.open("rb") as file, ThreadPoolExecutor(6) as pool:
        parts = pool.map(lambda at: os.pread(file.fileno(), piece, header + at), starts)
        wrong = [
            at for at, got in zip(starts, parts, strict=True) if got != pixels[at : at + piece]
        ]
    assert not wrong
    assert_same(np.array(np.load(path, mmap_mode="r")[40]), expected[40])


def test_a_long_array_is_decoded_only_where_it_is_read(mount, server, tmp_path):
    source = encode(tmp_path / "long.mp4", f"{X264}:keyint=10:qp=1", frames=600)
    video = mount(server.url(source.name))
    frame = np.array(np.load(video / "clips/0-@640x480.npy", mmap_mode="r")[400])
    assert_same(frame, load(video / "frames/400@640x480.npy"))
    assert video.stats()["bytes"] < source.stat().st_size / 4


@pytest.mark.parametrize("damage", ["zeros", "length"])
def test_a_damaged_frame_is_an_error_and_never_its_neighbour(mount, corpus, tmp_path, damage):
    whole = corpus / "h264_nob.mp4"
    packet = ffprobe(whole, "-show_entries packet=pos,size")["packets"][25]
    start, size = int(packet["pos"]), int(packet["size"])
    data = bytearray(whole.read_bytes())
    if damage == "zeros":
        data[start + 4 : start + size] = bytes(size - 4)
    else:
        data[start : start + 4] = b"\x7f\xff\xff\xff"
    (tmp_path / "damaged.mp4").write_bytes(data)
    video = mount(tmp_path / "damaged.mp4")
    expected = rgb(whole, 128, 96)

    for name in "frames/25.npy", "frames/25.png", "frames/25.jpg", "clips/20-30.npy":
        with pytest.raises(OSError, match=os.strerror(errno.EIO)):
            (video / name).read_bytes()
    assert "damaged.mp4" in video.log
    for n in range(15, 45):
        try:
            assert_same(load(video / f"frames/{n}.npy"), expected[n], n)
        except OSError:
            assert 25 <= n < 40


@pytest.mark.parametrize(
    ("name", "keyframes", "columns", "rows"),
    [
        ("rotated.mp4", range(0, 90, 20), 3, 2),
        ("h264_onegop.mp4", [0], 1, 1),
        ("h264_intra.mp4", [n * 90 // 16 for n in range(16)], 4, 4),
    ],
)
def test_a_sheet_is_a_grid_of_upright_keyframes(mount, corpus, name, keyframes, columns, rows):
    video = mount(corpus / name)
    width, height = upright_size(video)
    frames = rgb(corpus / name, width, height)
    tiles = np.zeros((rows * columns, height, width, 3), "u1")
    tiles[: len(keyframes)] = frames[list(keyframes)]
    expected = np.vstack([np.hstack(row) for row in np.split(tiles, rows)])
    assert distance(load(video / "frames/sheet.jpg"), expected) < 3
    assert load(video / "frames/sheet@301x203.jpg").shape == (203, 301, 3)
    assert load(video / "frames/sheet@2x1.jpg").shape == (1, 2, 3)
