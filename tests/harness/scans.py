"""Seeds for tests/fuzz/fuzz_scan.c."""

import struct

from harness.media import X264, encode

# File name: the options for its video and for its audio.
SMALL = {
    "indexed.avi": ("-c:v mjpeg", "-c:a pcm_u8 -ar 8000"),
    "mpeg4.avi": ("-c:v mpeg4 -bf 2 -g 4", None),
    "h264.ts": (f"{X264}:keyint=4:bframes=2", "-c:a aac -ar 8000"),
    "h264.mkv": (f"{X264}:keyint=4:bframes=2", "-c:a libopus -b:a 8k"),
    "alpha.webm": ("-c:v libvpx -pix_fmt yuva420p -auto-alt-ref 0", "-c:a libvorbis -ar 8000"),
    "palette.avi": ("-c:v rawvideo -pix_fmt pal8", None),
    "mpeg2.mpg": ("-c:v mpeg2video -bf 2 -g 4", "-c:a pcm_dvd"),
}
NO_CHANGES = bytes(32)


def small_samples(folder):
    """For each video, one input whose record is mutated, and one whose last quarter is."""
    for name, (video, audio) in SMALL.items():
        data = encode(folder / name, video, frames=9, size="32x32", audio=audio).read_bytes()
        yield struct.pack(">BI", True, len(data)) + data + NO_CHANGES
        yield struct.pack(">BI", False, len(data) * 3 // 4) + data
