"""Makes videos, and judges them with two FFmpegs: the system's, and the current one in PyAV."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

import av
import numpy as np

# Each takes more settings after a colon: f"{X264}:keyint=20:bframes=3".
X264 = "-c:v libx264 -preset fast -threads 1 -x264-params scenecut=0:b-adapt=0"
X265 = (
    "-c:v libx265 -preset ultrafast -x265-params "
    "log-level=error:pools=none:frame-threads=1:scenecut=0:b-adapt=0"
)
CHIRP = "aevalsrc='0.4*sin(2*PI*(200+300*t)*t)':s=48000"
FILES_PER_PROCESS = 64


def words(args):
    """Split strings at spaces, and keep each Path or number as one word."""
    return [word for arg in args for word in (arg.split() if type(arg) is str else [str(arg)])]


def ffmpeg(*args, input=None):
    """Run ffmpeg and return its stdout. Give paths as Path, because strings are split."""
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *words(args)]
    done = subprocess.run(command, input=input, capture_output=True)
    assert done.returncode == 0, f"{command}:\n{done.stderr.decode(errors='replace')}"
    return done.stdout


def ffprobe(path, *args):
    command = ["ffprobe", "-v", "error", "-of", "json", *words(args), str(path)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def encode(out, options=f"{X264}:keyint=20", *, frames=90, fps=30, size="128x96", audio=None):
    """Encode a moving pattern in which every frame differs, and return `out`.

    `audio` is the options for a chirp of the same length, such as "-c:a aac".
    """
    video = f"-f lavfi -i testsrc2=s={size}:r={fps},trim=end_frame={frames}"
    if audio:
        top, _, bottom = str(fps).partition("/")
        seconds = frames * float(bottom or 1) / float(top)
        ffmpeg(video, f"-f lavfi -i {CHIRP}:d={seconds:.6f}", options, audio, Path(out))
    else:
        ffmpeg(video, options, Path(out))
    return out


def framemd5_each(paths):
    """For each file, the MD5 of every frame that the system's ffmpeg shows, turned upright."""
    paths, hashes = list(paths), []
    for first in range(0, len(paths), FILES_PER_PROCESS):
        batch = paths[first : first + FILES_PER_PROCESS]
        with tempfile.TemporaryDirectory() as folder:
            outputs = [Path(folder, str(n)) for n in range(len(batch))]
            args = ["-filter_threads 1"]
            for path in batch:
                args += ["-threads 1 -i", Path(path)]
            for n, output in enumerate(outputs):
                args += [f"-map {n}:V:0 -fps_mode passthrough -noautoscale -threads 1"]
                args += ["-f framemd5", output]
            ffmpeg(*args)
            for output in outputs:
                lines = output.read_text().splitlines()
                hashes.append([line.split()[-1] for line in lines if not line.startswith("#")])
    return hashes


def framemd5(*paths):
    """The system ffmpeg's frame hashes of these files, one file after the other."""
    return [digest for hashes in framemd5_each(paths) for digest in hashes]


def pyav_frames(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stream.thread_count = 1
        yield from container.decode(stream)


def pyav_hashes(*paths):
    """PyAV's frame hashes of these files. They compare only with each other."""
    return [_hash_frame(frame) for path in paths for frame in pyav_frames(path)]


def _hash_frame(frame):
    digest = hashlib.md5(f"{frame.format.name} {frame.rotation}".encode())
    sample_bytes = (frame.format.components[0].bits + 7) // 8
    assert frame.format.is_planar or len(frame.format.components) == 1
    for plane in frame.planes:
        rows = np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)
        digest.update(rows[:, : plane.width * sample_bytes].tobytes())
    return digest.hexdigest()


def gop_files(video):
    """The files in a video directory's gops/, in order."""
    return sorted((video / "gops").iterdir())
