"""gopfs verify passes what is sound, and catches faults that a model of the formats plants."""

import os
import pty
import re
from contextlib import suppress

import pytest

from harness.boxes import TABLES, Box
from harness.corpus import NAMES
from harness.media import X264, encode, ffprobe
from harness.packs import NULL, Pack, changed, index_v1, index_v2, page_spans

FRAMES = 60


class Video:
    """An MP4 with what ffprobe says of it. Keyframes are at 0, 20 and 40."""

    def __init__(self, path):
        self.path = encode(path, f"{X264}:keyint=20:bframes=0", frames=FRAMES)
        self.data = path.read_bytes()
        self.packets = ffprobe(path, "-show_packets")["packets"]
        moov = len(bytes(Box.load(path)["moov"]))
        self.ranges = [(0, 48), (len(self.data) - moov, moov)]

    def entry(self, frame, pts=0, position=0):
        packet = self.packets[frame]
        return frame, packet["pts"] + pts, int(packet["pos"]) + position

    def index(self, middle=None, ranges=None, write=index_v2):
        entries = [self.entry(0), middle or self.entry(20), self.entry(40)]
        return write(entries, ranges or self.ranges)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return Video(tmp_path_factory.mktemp("verify") / "video.mp4")


def test_sound_indexes_pass_in_silence(gopfs, video, tmp_path):
    sparse = index_v2([video.entry(0), video.entry(40)], video.ranges)
    indexes = [video.index(), video.index(write=index_v1), sparse, b""]
    runs = [(FRAMES, 0, 0), (5, NULL, 0), (1, 3, FRAMES - 1)]
    pack = Pack([video.data] * 4, indexes, runs).write(tmp_path / "a.video")
    for flags in [], ["--decode"]:
        done = gopfs("verify", pack, *flags)
        assert (done.stdout, done.stderr) == ("4 ok, 0 failed\n", "")


def test_the_corpus_decodes_alike(gopfs, corpus):
    assert gopfs("verify", corpus, "--decode").stdout == f"{len(NAMES)} ok, 0 failed\n"


def test_a_gop_too_large_for_memory_is_decoded(gopfs, tmp_path):
    options = "-vf noise=alls=99:allf=t -c:v libx264 -preset ultrafast -qp 0 -sc_threshold 0"
    large = encode(tmp_path / "large.mp4", options, frames=24, size="640x480")
    assert large.stat().st_size > 9 << 20
    assert len(gopfs.json_lines("keyframes", large)) == 1
    gopfs("verify", large, "--decode", "-o", "memory=16M")


def with_damaged_page(video):
    index = video.index(write=lambda *args: index_v2(*args, raw=True))
    return changed(index, page_spans(index)[0][0] + 30)


def with_entry_past_the_end(video):
    return index_v2([video.entry(0), (FRAMES, *video.entry(40)[1:])], video.ranges)


def with_short_range(video):
    start, length = video.ranges[1]
    return video.index(ranges=[video.ranges[0], (start, length - 1)])


FAULTS = {
    "pts": (lambda video: video.index(video.entry(20, pts=1)), "entry 1: .*pts"),
    "position": (lambda video: video.index(video.entry(20, position=1)), "entry 1: .*position"),
    "frame": (lambda video: video.index((21, *video.entry(20)[1:])), "entry 1: .*21"),
    "no_sync_sample": (lambda video: video.index(video.entry(25)), "entry 1: .*25"),
    "past_the_end": (with_entry_past_the_end, "frame"),
    "page": (with_damaged_page, "checksum"),
    "ranges": (with_short_range, "moov"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_index_fails_its_video_alone(gopfs, video, tmp_path, fault):
    plant, cause = FAULTS[fault]
    indexes = [plant(video), video.index(), plant(video)]
    pack = Pack([video.data] * 3, indexes, [(1, 0, 0)]).write(tmp_path / "a.video")
    done = gopfs("verify", pack, status=1)
    assert done.stdout == "1 ok, 2 failed\n"
    for line, number in zip(done.stderr.splitlines(), (0, 2), strict=True):
        assert re.match(f"gopfs: {re.escape(str(pack))}: video {number}: .*{cause}", line)


def test_a_row_past_its_video_fails(gopfs, video, tmp_path):
    runs = [(FRAMES, 0, 0), (10, 1, FRAMES - 9), (3, 1, 0)]
    pack = Pack([video.data] * 2, [b""] * 2, runs).write(tmp_path / "a.video")
    assert gopfs("verify", pack, status=1).stderr == (
        f"gopfs: {pack}: video 1: row 69 is its frame 60, but it has only 60 frames\n"
    )


def test_only_decoding_finds_a_damaged_frame(gopfs, video, tmp_path):
    start, size = int(video.packets[27]["pos"]), int(video.packets[27]["size"])
    data = bytearray(video.data)
    data[start : start + size] = bytes(size)
    (tmp_path / "a.mp4").write_bytes(data)
    gopfs("verify", tmp_path / "a.mp4")
    assert "GOP 1: frame " in gopfs("verify", tmp_path / "a.mp4", "--decode", status=1).stderr


def test_a_false_sync_sample_that_no_scan_may_mend_is_found(gopfs, server):
    path = encode(server.root / "a.mp4", "-c:v mpeg4 -g 100", frames=FRAMES)
    movie = Box.load(path)
    movie[TABLES]["stss"].set_rows("I", [(1,), (31,)])
    path.write_bytes(bytes(movie))
    done = gopfs("verify", server.url(path), "--decode", "--scan-limit=1", status=1)
    assert "GOP 1: sample 30 is marked as a keyframe" in done.stderr


def test_a_folder_goes_on_after_a_broken_pack(gopfs, video, tmp_path):
    (tmp_path / "a.video").write_bytes(video.data)
    (tmp_path / "b.mp4").write_bytes(video.data[:-100])
    (tmp_path / "c.mp4").write_bytes(video.data)
    done = gopfs("verify", tmp_path, status=1)
    assert done.stdout == "1 ok, 2 failed\n"
    assert re.findall(r"^gopfs: \S+/([\w.]+):", done.stderr, re.MULTILINE) == ["a.video", "b.mp4"]


def test_a_terminal_sees_progress_that_is_erased(gopfs, video):
    screen, terminal = pty.openpty()
    gopfs("verify", video.path, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as output, suppress(OSError):
        while piece := output.read(4096):
            shown += piece
    assert re.search(rb"verify: 33% of 1 video, [\d.]+ \w?B/s, \d+:\d\d left", shown)
    assert shown.endswith(b"\r\x1b[K")
