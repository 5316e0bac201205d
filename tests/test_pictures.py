"""Sizes, fits and crops equal ffmpeg's filters, as arrays and as .y4m; and sheets have labels."""

import json
import random
from fractions import Fraction

import numpy as np
import pytest

from harness import EXHAUSTIVE
from harness.media import X264, X265, encode, ffmpeg, ffprobe
from harness.pictures import assert_same, distance, load, rgb, with_matrix

VP9 = "-c:v libvpx-vp9 -cpu-used 8"
# The options, and the pixels of one chroma sample.
FORMATS = {
    "420": (f"{X264} -s 128x96 -colorspace bt709", (2, 2)),
    "420_odd": (f"{VP9} -s 131x75 -pix_fmt yuv420p", (2, 2)),
    "420_10bit": (f"{X265} -s 136x74 -pix_fmt yuv420p10le -colorspace bt2020nc", (2, 2)),
    "422_full": ("-c:v mjpeg -s 128x96 -pix_fmt yuvj422p", (2, 1)),
    "444": (f"{X264} -s 131x75 -pix_fmt yuv444p", (1, 1)),
    "grey": (f"{X265} -s 128x96 -pix_fmt gray12le", (1, 1)),
    "rgb": ("-c:v libx264rgb -s 128x96", (1, 1)),
}
FITS = {
    "": "scale={w}:{h}",
    "@fit=cover": "scale={w}:{h}:force_original_aspect_ratio=increase,crop={w}:{h}",
    "@fit=pad": "scale={w}:{h}:force_original_aspect_ratio=decrease,pad={w}:{h}:-1:-1",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name, (options, _) in FORMATS.items():
        with_matrix(encode(folder / f"{name}.mp4", options, frames=2), "90")
    return folder


def random_picture(pick, width, height, even=False):
    """Options in any order, their crop as (width, height, left, top), and the later filters."""

    def number(low, high):
        value = pick.randint(low, high)
        return max(low + low % 2, value - value % 2) if even or pick.random() < 0.5 else value

    options, crop, filters = [], None, []
    if pick.random() < 0.5:
        w, h = number(16, width), number(16, height)
        crop = w, h, number(0, width - w), number(0, height - h)
        options.append("@crop={}x{}+{}+{}".format(*crop))
    w, h = (pick.choice([32, 64, number(16, 150)]) for _ in range(2))
    how = pick.choice(["none", "width", "height", *FITS, *FITS])
    if how in FITS:
        options += [f"@{w}x{h}", how]
        filters.append(FITS[how].format(w=w, h=h))
    elif how != "none":
        options.append(f"@{w}x" if how == "width" else f"@x{h}")
        filters.append(f"scale={w}:-1" if how == "width" else f"scale=-1:{h}")
    pick.shuffle(options)
    return "".join(options), crop, filters


def filtered(source, outputs, tmp_path):
    """What one run of ffmpeg writes for each (filters, options)."""
    files = [tmp_path / f"out{n}" for n in range(len(outputs))]
    args = []
    for file, (filters, options) in zip(files, outputs, strict=True):
        args += [f"-fps_mode passthrough -vf {','.join(filters) or 'null'} {options}", file]
    ffmpeg("-filter_threads 1 -threads 1 -i", source, *args)
    return [file.read_bytes() for file in files]


def size_of(video):
    meta = json.loads((video / "meta.json").read_text())
    return meta["width"], meta["height"]


@pytest.mark.parametrize("name", [*FORMATS, "420-90", "420_odd-90", "420_10bit-90", "422_full-90"])
def test_random_options_equal_ffmpegs_filters(mount, folder, tmp_path, name):
    video, pick = mount(folder / f"{name}.mp4"), random.Random(name)
    # 4:2:2 becomes 4:4:4 when it is turned.
    across, down = (1, 1) if name == "422_full-90" else FORMATS[name.removesuffix("-90")][1]
    names, outputs = [], []
    for _ in range(150 if EXHAUSTIVE else 16):
        options, crop, filters = random_picture(pick, *size_of(video))
        ending, pixels = pick.choice([(".npy", "rgb24")] * 2 + [(".rgb48.npy", "rgb48le")])
        if crop:
            filters.insert(0, "crop={}:{}:{}:{}".format(*crop))
            if any(n % across for n in crop[0::2]) or any(n % down for n in crop[1::2]):
                filters.insert(0, f"scale,format={pixels}")
        if pixels == "rgb48le":
            # Some versions can't pad it, and would go through 8 bits.
            filters = [
                each.replace(",pad", ",format=rgb48le,format=gbrp16le,pad") for each in filters
            ]
        names.append(f"clips/0-2{options}{ending}")
        outputs.append((filters, f"-pix_fmt {pixels} -f rawvideo"))
    expected = filtered(folder / f"{name}.mp4", outputs, tmp_path)
    assert [n for n, e in zip(names, expected, strict=True) if load(video / n).tobytes() != e] == []


def test_a_crop_is_that_rectangle_of_the_frame(mount, folder):
    video = mount(folder / "420-90.mp4")
    whole = load(video / "frames/1.npy")
    for w, h, left, top in (32, 20, 16, 8), (32, 20, 17, 9), (33, 21, 2, 4), (1, 1, 95, 127):
        got = load(video / f"frames/1@crop={w}x{h}+{left}+{top}.png")
        assert_same(got, whole[top : top + h, left : left + w])


def test_luma_is_cropped_and_fitted_without_blending(mount, folder):
    video = mount(folder / "grey.mp4")
    whole = load(video / "frames/1.luma.npy")
    assert_same(load(video / "frames/1@crop=31x20+5+7.luma.npy"), whole[7:27, 5:36])
    assert_same(load(video / "frames/1@48x48@fit=cover.luma.npy"), whole[1::2, 17:112:2])
    padded = np.pad(whole[1::2, 1::2], ((8, 8), (0, 0)))
    assert_same(load(video / "frames/1@64x64@fit=pad.luma.npy"), padded)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("0@crop=100x96+29+0.npy", "leaves the picture, which is 128x96"),
        ("0@crop=1x96+0+0@8192x.npy", "the other side would be"),
        ("0@crop=1x96+0+0@8192x1@fit=cover.npy", "too large"),
        ("0,1@5000x5000.jpg", "the sheet would be 10000x5000"),
    ],
)
def test_a_picture_past_a_limit_is_absent_and_logged(mount, folder, name, cause):
    video = mount(folder / "420.mp4")
    with pytest.raises(FileNotFoundError):
        (video / "frames" / name).stat()
    assert cause in video.log


def y4m_parts(data):
    """The fields of the header by their letters, and the frames' bytes."""
    header, _, frames = data.partition(b"\n")
    words = [word for word in header.decode().split()[1:] if not word.startswith("XYSCSS")]
    return {word[0]: word[1:] for word in words}, frames


Y4M = "-strict -1 -f yuv4mpegpipe"


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "rgb"] + ["420_10bit-90"])
def test_a_y4m_is_the_decoded_planes_under_ffmpegs_header(mount, folder, name):
    path = mount(folder / f"{name}.mp4") / "clips/0-.y4m"
    data = path.read_bytes()
    assert len(data) == path.stat().st_size
    assert y4m_parts(data) == y4m_parts(ffmpeg("-i", folder / f"{name}.mp4", Y4M, "-"))


@pytest.mark.parametrize("name", ["420", "420_10bit-90", "422_full", "444"])
def test_a_y4m_takes_the_picture_options(mount, folder, tmp_path, name):
    video, pick = mount(folder / f"{name}.mp4"), random.Random(name)
    names, outputs = [], []
    for _ in range(150 if EXHAUSTIVE else 12):
        options, crop, filters = random_picture(pick, *size_of(video), even=True)
        if crop:
            filters.insert(0, "crop={}:{}:{}:{}".format(*crop))
        names.append(f"clips/0-2{options}.y4m")
        # FFmpeg 5 writes short rows into a Y4M of more than 8 bits and an odd width.
        outputs += [(filters, Y4M), (filters, "-f rawvideo")]
    written = filtered(folder / f"{name}.mp4", outputs, tmp_path)
    for path, y4m, right in zip(names, written[0::2], written[1::2], strict=True):
        fields, frames = y4m_parts((video / path).read_bytes())
        right_fields = y4m_parts(y4m)[0]
        assert frames.count(b"FRAME\n") == 2
        frames = frames.replace(b"FRAME\n", b"")
        if "pad" in path and "10bit" in name:
            # FFmpeg 5 pads with a chroma of 514, where 512 is no colour.
            frames, right = (np.frombuffer(each, "<u2") for each in (frames, right))
            frames, right = (np.where(each == 514, 512, each).tobytes() for each in (frames, right))
        assert frames == right, path
        assert (video / path).read_bytes().index(b"\n") < 80, "GStreamer reads no more"
        assert [fields[letter] for letter in "WHFC"] == [right_fields[letter] for letter in "WHFC"]
        shapes = [float(Fraction(each["A"].replace(":", "/"))) for each in (fields, right_fields)]
        assert shapes[0] == pytest.approx(shapes[1]), path


def test_an_odd_crop_of_a_y4m_leaves_the_samples_alone(mount, folder):
    got = (mount(folder / "420.mp4") / "clips/0-2@crop=33x21+5+7.y4m").read_bytes()
    right = ffmpeg("-i", folder / "420.mp4", "-vf crop=33:21:5:7:exact=1", Y4M, "-")
    assert y4m_parts(got) == y4m_parts(right)


@pytest.mark.parametrize(("name", "pixels"), [("rgb", "yuv444p"), ("422_full-90", "yuvj444p")])
def test_what_a_y4m_cannot_hold_becomes_444(mount, folder, name, pixels):
    video = mount(folder / f"{name}.mp4")
    fields, frames = y4m_parts((video / "clips/0-.y4m").read_bytes())
    right = ffmpeg("-i", folder / f"{name}.mp4", f"-pix_fmt {pixels}", Y4M, "-")
    assert (fields["C"], frames) == ("444", y4m_parts(right)[1])


@pytest.mark.parametrize("container", ["mp4", "mkv"])
def test_a_y4m_lasts_as_long_as_its_frames_did(mount, tmp_path, container):
    source = encode(tmp_path / f"a.{container}", f"{X264} -vf setsar=4/3", fps="30000/1001")
    video = mount(source)
    rates = {"0-9": "30000/1001", "0-@step=3": "10000/1001", "0-61@count=5": "2000/1001"}
    for name, rate in (rates | {"0-@fps=2.5": "5/2"}).items():
        [stream] = ffprobe(video / f"clips/{name}.y4m", "-show_streams")["streams"]
        assert (stream["r_frame_rate"], stream["sample_aspect_ratio"]) == (rate, "4:3"), name


def test_the_size_of_a_y4m_takes_no_whole_frame(mount, server, tmp_path):
    options = f"-vf noise=alls=99:allf=t {X264}:qp=1:slices=4"
    source = encode(tmp_path / "a.mp4", options, frames=3, size="640x480")
    video = mount(server.url(source))
    video.json("meta.json")
    server.reset()
    assert (video / "clips/0-.y4m").stat().st_size > 3 * 640 * 480 * 3 // 2
    assert server.stats()["body_bytes"] <= 4096
    assert video.stats()["pictures"] == 0


def tiles_of(sheet, columns, rows):
    return [tile for row in np.split(sheet, rows) for tile in np.split(row, columns, axis=1)]


def test_a_sheet_shows_each_frame_with_its_own_label(mount, corpus):
    source = corpus / "h264_open.mp4"
    video, frames = mount(source), rgb(source, 128, 96)
    tiles = tiles_of(load(video / "frames/30,7,30,81,2s.jpg"), 3, 2)
    for tile, number in zip(tiles, [30, 7, 30, 81, 60], strict=False):
        assert np.argmin([distance(tile[:87], frame[:87]) for frame in frames]) == number
    assert tiles[5].max() < 30
    labels = [tile[87:, :55].mean(axis=2) > 128 for tile in tiles]
    assert (labels[0] == labels[2]).all()
    assert (labels[0] != labels[3]).any()
    # In "30 1.000s", the characters 1, 5, 6 and 7 are zeros.
    glyphs = [glyph.tobytes() for glyph in np.split(labels[0][:, 1:], 9, axis=1)]
    assert [at for at, glyph in enumerate(glyphs) if glyph == glyphs[1]] == [1, 5, 6, 7]
    assert len(set(glyphs)) == 6


def test_the_size_in_a_sheets_name_is_each_pictures(mount, corpus):
    video = mount(corpus / "h264_open.mp4")
    assert load(video / "clips/0-@count=16@40x40@fit=pad.jpg").shape == (160, 160, 3)
    assert load(video / "clips/0-2@1x1.jpg").shape == (1, 2, 3)
    assert load(video / "frames/3,@x48.jpg").shape == (48, 64, 3)
    assert not (video / "clips/0-@count=1025.jpg").exists()
    assert "a sheet may have 1024 pictures" in video.log
