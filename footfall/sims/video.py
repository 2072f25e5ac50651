"""The one video encoder. Frames stream to ffmpeg, so memory does not grow with their number."""

import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

from footfall.core.errors import RunError
from footfall.core.files import ending_in
from footfall.core.rollouts import Pixels

_FORMATS = {
    # Browsers and QuickTime play only yuv420p, which needs even sides.
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -preset veryfast -crf 23 "
    "-pix_fmt yuv420p -movflags +faststart -f mp4",
    # A palette for each frame: to share one, ffmpeg would hold every frame until the last.
    ".gif": "-vf split[a][b];[a]palettegen=stats_mode=single:max_colors=96[p];"
    "[b][p]paletteuse=new=1:dither=none -f gif",
}
VIDEO_SUFFIXES = tuple(_FORMATS)


def encode(frames: Iterable[Pixels], fps: float, path: Path) -> None:
    """Write the format that `path`'s suffix names. Every frame takes the size of the first."""
    ending_in(path, VIDEO_SUFFIXES)
    frames = iter(frames)
    first = next(frames)
    height, width, _ = first.shape
    source = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps:.6f} -i -"
    command = [
        imageio_ffmpeg.get_ffmpeg_exe(),  # its own writer never looks at the exit status
        *source.split(),
        *_FORMATS[path.suffix.lower()].split(),
        f"file:{path}",
    ]
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors)
        assert ffmpeg.stdin
        try:
            with suppress(BrokenPipeError):  # its exit status tells
                for frame in chain([first], frames):
                    ffmpeg.stdin.write(resized(frame, height, width).tobytes())
        finally:
            ffmpeg.communicate()
        if ffmpeg.returncode:
            errors.seek(0)
            raise RunError(f"ffmpeg could not write {path.name}: {errors.readline().strip()}")


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    if pixels.shape[:2] == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height)))
