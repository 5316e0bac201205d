"""Rearranges the top-level boxes of fragmented MP4, into layouts that ffmpeg won't write.

Only files whose samples count from their moof (`default_base_moof`) survive being moved.
"""

import struct

from harness.boxes import Box
from harness.media import X264, encode, ffmpeg

RELATIVE = "-movflags frag_keyframe+empty_moov+default_base_moof"


def top_level(data):
    """(type, where it starts, its bytes) for each box."""
    boxes, at = [], 0
    for box in Box(None, data).children:
        boxes.append((box.kind, at, bytes(box)))
        at += len(boxes[-1][2])
    return boxes


def split(data):
    """All through the moov, and a list of the fragments. Any index is dropped."""
    boxes = [(kind, raw) for kind, _, raw in top_level(data) if kind not in ("sidx", "mfra")]
    count = [kind for kind, _ in boxes].index("moov") + 1
    rest = [raw for _, raw in boxes[count:]]
    return b"".join(raw for _, raw in boxes[:count]), [
        moof + mdat for moof, mdat in zip(rest[::2], rest[1::2], strict=True)
    ]


def box(kind, body):
    return struct.pack(">I4s", 8 + len(body), kind) + body


def sidx(parts, nested=(), error=0):
    """An index of `parts`, and then those. Each of `nested` starts with an sidx of its own."""
    rows = [(len(part) + error) | (n in nested) << 31 for n, part in enumerate(parts)]
    body = struct.pack(">IIIIIHH", 0, 1, 1000, 0, 0, 0, len(rows))
    body += b"".join(struct.pack(">III", row, 1, 0) for row in rows)
    return box(b"sidx", body) + b"".join(parts)


def mfra(offsets):
    rows = b"".join(struct.pack(">IIBBB", 0, offset, 1, 1, 1) for offset in offsets)
    tfra = box(b"tfra", struct.pack(">IIII", 0, 1, 0, len(offsets)) + rows)
    return box(b"mfra", tfra + box(b"mfro", struct.pack(">II", 0, len(tfra) + 24)))


def groups(fragments, size):
    return [fragments[at : at + size] for at in range(0, len(fragments), size)]


def with_nested_sidx(head, fragments):
    children = [sidx(group) for group in groups(fragments, 16)]
    return head + sidx(children, nested=range(len(children)))


def with_chained_sidx(head, fragments):
    *earlier, last = groups(fragments, 40)
    rest = sidx(last)
    for group in reversed(earlier):
        rest = sidx([*group, rest], nested=[len(group)])
    return head + rest


def as_segments(head, fragments):
    """As `cat init.mp4 *.m4s` leaves them."""
    return head + b"".join(box(b"styp", b"msdh\0\0\0\0msdh") + sidx([one]) for one in fragments)


def as_segments_with_mfra(head, fragments):
    data = as_segments(head, fragments)
    return data + mfra([at for kind, at, _ in top_level(data) if kind == "moof"])


def with_decoys(head, fragments):
    """Each fragment is followed by a `free` box that holds the first one."""
    return head + b"".join(one + box(b"free", fragments[0]) for one in fragments)


INDEXED = {
    "sidx": lambda head, fragments: head + sidx(fragments),
    "nested_sidx": with_nested_sidx,
    "chained_sidx": with_chained_sidx,
    "segments_with_mfra": as_segments_with_mfra,
}
UNINDEXED = {
    "bare": lambda head, fragments: head + b"".join(fragments),
    "segments": as_segments,
}
MISLEADING = {
    "wrong_sidx": lambda head, fragments: head + sidx(fragments, error=-7),
    "sidx_of_a_part": lambda head, fragments: head + sidx(fragments[:9]) + b"".join(fragments[9:]),
    "wrong_mfra": lambda head, fragments: (
        head + b"".join(fragments) + mfra([0, 5, 70_001, 900_000, 2**32 - 1])
    ),
    "decoys": with_decoys,
}


def small_samples(folder):
    """The bytes of tiny files of each layout, for a fuzzer."""
    plain = encode(folder / "a.mp4", f"{X264}:keyint=3", frames=12, size="16x16", audio="-ar 8000")
    for options in (
        "-movflags frag_keyframe",
        "-movflags frag_keyframe+delay_moov+separate_moof+omit_tfhd_offset",
        "-movflags dash+frag_keyframe+global_sidx+negative_cts_offsets",
        "-f ismv",
        "-movflags frag_keyframe+empty_moov -c:a pcm_s16le -f mov",
        RELATIVE,
    ):
        ffmpeg("-i", plain, "-c copy", options, folder / "b.mp4")
        data = (folder / "b.mp4").read_bytes()
        yield data
    yield from (layout(*split(data)) for layout in (INDEXED | UNINDEXED | MISLEADING).values())
