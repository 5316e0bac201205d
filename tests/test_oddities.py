"""What real encoders, cameras and broken downloads leave, and ffmpeg's muxers don't."""

import struct

import pytest

from harness import boxes
from harness.boxes import TABLES, TRACK, Box
from harness.exact import Sound, assert_in_sync
from harness.media import X264, X265, encode, ffmpeg, ffprobe, framemd5
from harness.reported import assert_all_exact

SMALL = {"frames": 30, "fps": 25, "size": "96x64"}
VP8 = "-c:v libvpx -cpu-used 8 -g 12"


@pytest.fixture
def fetch(gopfs, tmp_path):
    """fetch(source, "clips/1-2.mp4") gives that file of the tree, as a file."""

    def cat(source, name):
        path = tmp_path / name.replace("/", "_")
        path.write_bytes(gopfs.cat(source, name))
        return path

    return cat


def test_vorbis_that_starts_in_silence_has_its_sound(fetch, tmp_path):
    audio = "-af volume=0:enable=lt(t\\,0.3) -c:a libvorbis"
    source = encode(tmp_path / "a.webm", VP8, audio=audio, **SMALL)
    assert ffprobe(source, "-select_streams a -show_packets")["packets"][0]["size"] == "1"
    clip = fetch(source, "clips/10-25.mkv")
    assert framemd5(clip) == framemd5(source)[10:25]
    assert_in_sync(Sound(source), clip, range(10, 25))


@pytest.mark.parametrize("codec", ["adpcm_ms", "adpcm_ima_wav"])
def test_quicktime_audio_that_is_counted_in_samples_is_in_clips(fetch, tmp_path, codec):
    source = encode(tmp_path / "a.mov", f"{X264}:keyint=12", audio=f"-c:a {codec}", **SMALL)
    assert_in_sync(Sound(source), fetch(source, "clips/10-25.mp4"), range(10, 25))


def test_old_quicktime_audio_that_is_counted_in_samples_is_in_clips(fetch, tmp_path):
    whole = encode(tmp_path / "a.mov", f"{X264}:keyint=12", audio="-c:a adpcm_ima_qt", **SMALL)
    movie = Box.load(whole)
    tables = boxes.sample_tables(movie)[1]
    samples = 64 * struct.unpack_from(">I", tables["stsz"].body, 8)[0]
    tables["stsz"].body = struct.pack(">4xII", 1, samples)
    tables["stts"].set_rows("II", [(samples, 1)])
    tables["stsc"].set_rows("III", [(a, 64 * n, b) for a, n, b in tables["stsc"].rows("III")])
    entry = bytearray(tables["stsd"].body)
    entry[44:60] = struct.pack(">IIII", 64, 34, 34, 2)  # Samples and bytes a packet.
    tables["stsd"].body = bytes(entry)
    (source := tmp_path / "old.mov").write_bytes(bytes(movie))
    assert_in_sync(Sound(whole), fetch(source, "clips/10-25.mp4"), range(10, 25))


def turned(path, matrix):
    movie = Box.load(path)
    a, b, c, d = (value << 16 for value in matrix)
    header = movie[TRACK]["tkhd"]
    header.body = header.body[:40] + struct.pack(">5i", a, b, 0, c, d) + header.body[60:]
    path.write_bytes(bytes(movie))
    return path


def test_cuts_of_a_scanned_quicktime_file_keep_its_rotation(fetch, tmp_path):
    plain = encode(tmp_path / "a.mov", "-c:v qtrle -pix_fmt gray", **SMALL)
    upright = framemd5(plain)
    source = turned(plain, (0, 1, -1, 0))
    assert framemd5(fetch(source, "clips/3-9.mp4")) == framemd5(source)[3:9] != upright[3:9]


def element(kind, body):
    return kind + (1 << 56 | len(body)).to_bytes(8, "big") + body


@pytest.mark.parametrize(("yaw", "roll"), [(0, 90), (0, -90), (0, 180), (180, 0), (180, 90)])
def test_matroska_cuts_keep_the_projection(fetch, tmp_path, yaw, roll):
    data = ffmpeg("-f lavfi -i testsrc2=s=96x64:d=0.2", VP8, "-f webm -")
    pose = element(b"\x76\x73", struct.pack(">d", yaw))
    pose += element(b"\x76\x75", struct.pack(">d", roll))
    video = element(b"\xe0", b"\xb0\x81\x60\xba\x81\x40" + element(b"\x76\x70", pose))
    entry = element(b"\xae", b"\xd7\x81\1\x83\x81\1\x86\x85V_VP8" + video)
    tracks, cluster = b"\x16\x54\xae\x6b", b"\x1f\x43\xb6\x75"
    start, end = data.rindex(tracks, 0, data.index(b"V_VP8")), data.index(cluster)
    (plain := tmp_path / "plain.webm").write_bytes(data)
    (source := tmp_path / "a.webm").write_bytes(data[:start] + element(tracks, entry) + data[end:])
    assert framemd5(fetch(source, "clips/1-4.mkv")) == framemd5(source)[1:4] != framemd5(plain)[1:4]


def test_alpha_that_the_header_does_not_announce_verifies(gopfs, tmp_path):
    source = encode(tmp_path / "a.webm", f"{VP8} -pix_fmt yuva420p -auto-alt-ref 0", **SMALL)
    data = source.read_bytes().replace(b"\x53\xc0\x81\x01", b"\x53\xc0\x81\x00", 1)
    source.write_bytes(data.replace(b"ALPHA_MODE", b"OTHER_MODE"))
    assert "alpha" not in str(ffprobe(source, "-show_streams")).lower()
    gopfs("verify", "--decode", source)


@pytest.mark.parametrize("options", [f"{X264}:keyint=12", f"{X265}:keyint=12:open-gop=0"])
def test_an_mp4_whose_packets_have_start_codes_is_exact(fetch, tmp_path, options):
    whole = encode(tmp_path / "whole.mp4", f"{options}:repeat-headers=1", **SMALL)
    movie = Box.load(whole)
    data, at = bytearray(movie["mdat"].body), 0
    while at < len(data):
        size = int.from_bytes(data[at : at + 4], "big")
        data[at : at + 4] = b"\0\0\0\1"
        at += 4 + size
    movie["mdat"].body = bytes(data)
    entries = movie[TABLES]["stsd"]
    record = entries.body[98:102]
    entry = Box(entries.body[12:16].decode(), entries.body[16:94] + struct.pack(">I", 8) + record)
    entries.body = entries.body[:8] + bytes(entry)
    (source := tmp_path / "a.mp4").write_bytes(bytes(movie))
    assert framemd5(fetch(source, "clips/14-28.mp4")) == framemd5(whole)[14:28]


def with_sample(path, place, unit):
    """Adds a sample of one NAL unit to a video-only file of one chunk, without B-frames."""
    movie = Box.load(path)
    tables, data = movie[TABLES], movie["mdat"]
    sizes, sample = boxes.sample_sizes(tables), struct.pack(">I", len(unit)) + unit
    at = sum(sizes[:place])
    data.body = data.body[:at] + sample + data.body[at:]
    sizes.insert(place, len(sample))
    tables["stsz"].body = struct.pack(f">8xI{len(sizes)}I", len(sizes), *sizes)
    tables["stsc"].set_rows("III", [(1, len(sizes), 1)])
    tables["stts"].set_rows("II", [(len(sizes), 512)])
    syncs = [(n + (n > place),) for (n,) in tables["stss"].rows("I")]
    tables["stss"].set_rows("I", [(1,)] * (place == 0) + syncs)
    boxes.set_edits(movie, (40 * len(sizes), 0))
    path.write_bytes(bytes(movie))


@pytest.mark.parametrize(
    ("place", "unit"), [(0, b"\6\5\x10" + b"x" * 16 + b"\x80"), (12, b"\x0a"), (30, b"\x0b")]
)
def test_a_sample_without_a_picture_is_no_frame(gopfs, fetch, server, tmp_path, place, unit):
    source = encode(tmp_path / "a.mp4", f"{X264}:keyint=12:bframes=0", **SMALL)
    frames = framemd5(source)
    with_sample(source, place, unit)
    [video] = gopfs.json_lines("pack", "--json", "-o", tmp_path / "a.video", source)
    assert video["rows"] == len(frames)
    assert framemd5(fetch(server.url("a.mp4"), "clips/10-.mp4")) == frames[10:]
    gopfs("verify", "--decode", server.url("a.video"))


def test_a_movie_without_a_timescale_is_exact(mount, tmp_path):
    source = encode(tmp_path / "a.mp4", f"{X264}:keyint=12", **SMALL)
    movie = Box.load(source)
    header = movie["moov/mvhd"]
    header.body = header.body[:12] + bytes(4) + header.body[16:]
    source.write_bytes(bytes(movie))
    assert_all_exact(source, mount(source) / ".")


def test_a_palette_of_few_colours_verifies(gopfs, tmp_path):
    source = encode(tmp_path / "a.avi", "-c:v rawvideo -pix_fmt monow", frames=3, size="96x64")
    gopfs("verify", "--decode", source)


def test_vc2_is_cut_only_where_its_decoder_starts_afresh(fetch, tmp_path):
    source = encode(tmp_path / "a.ts", "-c:v vc2", frames=4, fps=25, size="96x64")
    assert framemd5(fetch(source, "clips/1-3.mov")) == framemd5(source)[1:3]


def chain(folder, second):
    links = [
        encode(folder / "a.ogv", "-c:v libtheora", **SMALL),
        encode(folder / "b.ogv", f"-vf {second} -c:v libtheora", **SMALL),
    ]
    (source := folder / "chain.ogv").write_bytes(b"".join(link.read_bytes() for link in links))
    return source, links


def test_a_chain_of_ogg_files_shows_them_all(gopfs, fetch, tmp_path):
    source, links = chain(tmp_path, "hflip")
    frames = [digest for link in links for digest in framemd5(link)]
    assert framemd5(fetch(source, "clips/20-.mov")) == frames[20:]
    gopfs("verify", "--decode", source)


def test_a_chain_whose_pictures_change_their_size_is_refused(gopfs, tmp_path):
    assert "chain" in gopfs.refusal(chain(tmp_path, "scale=64:48")[0])


def assert_pack_refuses(gopfs, source, cause, *flags):
    output = source.with_name("a.video")
    assert cause in gopfs("pack", *flags, "-o", output, source, status=1).stderr
    assert not output.exists()


@pytest.mark.parametrize(
    ("name", "options", "flags"),
    [
        ("a.ts", f"{X264}:keyint=12", []),
        ("a.ts", f"{X264}:keyint=12", ["--remux"]),
        ("a.h264", f"{X264}:keyint=12", []),
        ("a.mpg", "-c:v mpeg2video -packetsize 512", []),
        ("a.mjpeg", "-c:v mjpeg", []),
    ],
)
def test_pack_refuses_a_stream_that_ends_inside_a_frame(gopfs, tmp_path, name, options, flags):
    source = encode(tmp_path / name, options, frames=25)
    source.write_bytes(source.read_bytes()[:-600])
    assert_pack_refuses(gopfs, source, "truncated or damaged at its end", *flags)


def test_pack_refuses_an_encrypted_video(gopfs, tmp_path):
    keys = f"-encryption_scheme cenc-aes-ctr -encryption_key {'1' * 32} -encryption_kid {'2' * 32}"
    source = encode(tmp_path / "a.mp4", f"{X264} {keys}", **SMALL)
    assert_pack_refuses(gopfs, source, "encrypted")


def test_pack_refuses_tables_that_list_a_packet_without_a_picture(gopfs, tmp_path):
    source = encode(tmp_path / "a.mp4", f"{X264}:bframes=0", **SMALL)
    movie = Box.load(source)
    size = boxes.sample_sizes(movie[TABLES])[-1]
    movie["mdat"].body = movie["mdat"].body[:-size] + b"\xff" * size
    source.write_bytes(bytes(movie))
    assert_pack_refuses(gopfs, source, "30 frames, of which FFmpeg makes 29")
