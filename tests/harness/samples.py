"""One small source of each kind, for tests that read the same files over and over."""

import inspect
import random
import shutil
import sys

from harness import blobs
from harness.corpus import made_once
from harness.media import X264, encode
from harness.program import Gopfs


def _make(folder):
    from harness.tables import History, small_videos

    options = f"-vf noise=alls=60:allf=t {X264}:keyint=10:bframes=3:open-gop=1 -crf 8"
    video = encode(folder / "a.mp4", options, frames=120, audio="-c:a aac")
    encode(folder / "b.mkv", frames=40)
    small = small_videos(folder)
    Gopfs().pack(folder / "v2.video", video, small[0])
    Gopfs().pack(folder / "v1.video", small[1], small[2], index="v1")
    value = random.Random(1).randbytes
    blobs.write(folder / "values.blob", [value(700_000), None, value(5000)])
    blobs.write(folder / "maps.blob", [blobs.Map([(b"a", value(90)), (b"b", value(9000))])])

    history = History(folder / "warehouse", small, columns=("camera", "mask"), sites=("lab",))
    history.append(4)
    history.append(4)
    history.replace_video("id < 3")
    history.table.update("id = 2", {"mask": value(300)})
    history.delete("id = 1")
    history.path.rename(folder / "table")
    shutil.rmtree(folder / "warehouse")


def samples():
    """A folder with a.mp4, b.mkv, v1.video, v2.video, values.blob, maps.blob and table/."""
    return made_once("samples", inspect.getsource(sys.modules[__name__]), _make)
