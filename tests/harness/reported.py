"""The videos of make_reported.sh, and the judge of all that a video's directory shows of one."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from harness.corpus import made_once
from harness.exact import awkward_spans, gop_cuts
from harness.media import ffmpeg, framemd5_each

SCRIPT = Path(__file__).with_name("make_reported.sh")
# Known before the script has run, so that tests can be parametrized.
NAMES = sorted(set(re.findall(r"^[^#\n]*[\s>](\w+\.\w+) +# ", SCRIPT.read_text(), re.MULTILINE)))


def reported_folder():
    folder = made_once(
        "reported", SCRIPT.read_text(), lambda out: subprocess.run([SCRIPT, out], check=True)
    )
    assert sorted(path.name for path in folder.iterdir()) == NAMES
    return folder


def _decode(source, cuts):
    """In one run of ffmpeg: the frames' hashes of each file, and the source's bytes as RGB."""
    decoder = "-c:v libvpx-vp9" if "alpha" in source.name else ""
    each = "-fps_mode passthrough -noautoscale -threads 1"
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, str(n)) for n in range(1 + len(cuts))]
        args = ["-filter_threads 1"]
        for path in source, *cuts:
            args += ["-threads 1 -flags unaligned", decoder, "-i", path]
        for n, output in enumerate(outputs):
            args += [f"-map {n}:V:0 {each} -f framemd5", output]
        rgb = ffmpeg(*args, f"-map 0:V:0 {each} -pix_fmt rgb24 -f rawvideo -")
        lines = [output.read_text().splitlines() for output in outputs]
    return [[line.split()[-1] for line in part if line[0] != "#"] for part in lines], rgb


def assert_all_exact(source, video, *others):
    """The count, GOP files, some clips, frames and a decoded clip of the directory `video` are what
    ffmpeg decodes from `source`. Those of the directories `others` are the same."""
    meta = json.loads((video / "meta.json").read_bytes())
    assert "error" not in meta, meta["error"]
    cuts = gop_cuts(video)
    gops = list(cuts.values())
    suffix = next(iter(cuts)).suffix
    # VP9 with alpha is cut only at keyframes.
    for span in gops[1:2] if "alpha" in source.name else awkward_spans(gops, source.name, 3):
        cuts[video / "clips" / f"{span.start}-{span.stop}{suffix}"] = span
    (whole, *parts), rgb = _decode(source, cuts)
    assert meta["frames"] == len(whole)
    assert [frame for gop in gops for frame in gop] == list(range(len(whole)))
    for (path, span), part in zip(cuts.items(), parts, strict=True):
        if meta["codec"] == "av1":  # Up to 6.1, FFmpeg shows what an edit list hides at its start.
            part = part[-len(span) :]
        shown = [whole.index(digest) if digest in whole else "?" for digest in part]
        assert part == whole[span.start : span.stop], f"{path.name} should be {span}: {shown}"

    # ffmpeg's pictures keep their sizes, so the end of its output is the last frame in any case.
    last = video / "frames" / f"{len(whole) - 1}.npy"
    steady = len(rgb) == len(whole) * meta["width"] * meta["height"] * 3
    clip = video / "clips" / f"0-{len(whole) if steady else gops[0].stop}.npy"
    pictures = np.load(clip)
    assert rgb.startswith(pictures.tobytes()), "the decoded clip differs"
    if steady:
        assert rgb.endswith(np.load(last).tobytes()), "the last frame differs"
    frames = {video / "frames" / f"{n}.npy": n for n in range(len(pictures) - 2, -1, -7)}
    assert [n for path, n in frames.items() if (np.load(path) != pictures[n]).any()] == []

    for other in others:
        twins = {other / path.relative_to(video): path for path in (*cuts, *frames, last, clip)}
        unlike = [twin for twin, path in twins.items() if twin.read_bytes() != path.read_bytes()]
        # A pack's index spares a video with false marks the scan, and so its cuts' headers differ.
        assert all(twins[twin] in cuts for twin in unlike), unlike
        assert framemd5_each(unlike) == [
            whole[cuts[twins[twin]].start : cuts[twins[twin]].stop] for twin in unlike
        ]
        assert (other / "frames.json").read_bytes() == (video / "frames.json").read_bytes()
