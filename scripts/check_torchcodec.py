"""Compares torchcodec's frames by frames.json with those by its own scan: see check-torchcodec."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from torchcodec.decoders import VideoDecoder

PATTERN = "-f lavfi -i testsrc2=s=160x120:r=30000/1001:d=3"
H264 = f"{PATTERN} -c:v libx264 -g 20 -bf 3"
# ffmpeg's arguments for each video. Later ones copy from earlier ones.
KINDS = {
    "h264.mp4": H264,
    "audio.mp4": f"-f lavfi -i sine=d=3 {H264} -c:a aac",
    "no_edit_list.mp4": f"{H264} -use_editlist 0",
    "cut_inside_a_gop.mp4": "-ss 0.9 -i h264.mp4 -c copy",
    "empty_edit.mp4": "-itsoffset 0.5 -i h264.mp4 -c copy",
    "variable_rate.mp4": f"{H264} -vf select=mod(n\\,7)*mod(n\\,5) -fps_mode vfr",
    "hevc.mov": f"{PATTERN} -c:v libx265 -x265-params log-level=error:keyint=20:open-gop=0",
    "av1.mp4": f"{PATTERN} -c:v libaom-av1 -cpu-used 8 -usage realtime -g 2",
    "fragmented.mp4": "-i h264.mp4 -c copy -movflags frag_keyframe+empty_moov",
    "h264.mkv": "-i audio.mp4 -c copy",
    "vp9.webm": f"{PATTERN} -c:v libvpx-vp9 -cpu-used 8 -g 20",
}


def difference(video: Path, frames_json: bytes) -> str | None:
    scanned = VideoDecoder(video, seek_mode="exact")
    mapped = VideoDecoder(video, custom_frame_mappings=frames_json)
    # len(mapped) comes from the header, and counts the frames that an edit list hides.
    count = len(json.loads(frames_json)["frames"])
    if count != len(scanned):
        return f"{count} frames, not {len(scanned)}"
    order = list(range(len(scanned)))
    for number in order + random.Random(0).sample(order, len(order)):
        ours, theirs = mapped.get_frame_at(number), scanned.get_frame_at(number)
        if ours.pts_seconds != theirs.pts_seconds:
            return f"frame {number} is at {ours.pts_seconds} s, not {theirs.pts_seconds} s"
        if not ours.data.equal(theirs.data):
            return f"frame {number} has other pixels"
    return None


def main(gopfs: str) -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in KINDS.items():
            encode = ["ffmpeg", "-nostdin", "-v", "error", *arguments.split(), name]
            subprocess.run(encode, cwd=folder, check=True)
            video = Path(folder, name)
            cat = [gopfs, "cat", str(video), "frames.json", "-o", f"cache_dir={folder}/cache"]
            problem = difference(video, subprocess.check_output(cat))
            print(f"{name}: {problem or 'the same frames'}")
            failures += problem is not None
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
