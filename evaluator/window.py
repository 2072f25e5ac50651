"""Shows frames in a window, in time with the clock.

The window is a process of its own, because on macOS only a main thread may have one. It reads each
frame from stdin: a line with the seconds to show it for and its length, then a PPM image.
"""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from footfall.core.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from footfall.core.rollouts import Frame

_READY = b"ready"


@contextmanager
def window() -> "Iterator[Callable[[Iterator[Frame]], Iterator[Frame]]]":
    """Yields a function that shows frames and hands them on. They end if the user closes it."""
    command = [sys.executable, "-P", "-m", __name__]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def show(frames: "Iterator[Frame]") -> "Iterator[Frame]":
        assert process.stdin
        with suppress(BrokenPipeError):
            for frame in frames:
                height, width, _ = frame.pixels.shape
                image = b"P6 %d %d 255\n%b" % (width, height, frame.pixels.tobytes())
                process.stdin.write(b"%f %d\n%b" % (1 / frame.fps, len(image), image))
                process.stdin.flush()
                yield frame

    try:
        assert process.stdout
        if (answer := process.stdout.readline().strip()) != _READY:
            reason = answer.decode(errors="replace")
            raise InputError(f"cannot open a window ({reason}): --video FILE needs none")
        yield show
    except BaseException:
        process.kill()
        raise
    finally:
        process.communicate()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches this too
    try:
        import tkinter
    except ImportError:
        return print("this Python has no tkinter")
    try:
        root = tkinter.Tk(className="footfall")
    except tkinter.TclError as error:
        return print(error)
    root.title("footfall")
    root.withdraw()
    picture = tkinter.PhotoImage()
    tkinter.Label(root, image=picture, borderwidth=0).pack()
    due = 0.0

    def show_next() -> None:
        nonlocal due
        if not (line := sys.stdin.buffer.readline()):
            return root.destroy()
        seconds, length = line.split()
        picture.configure(data=sys.stdin.buffer.read(int(length)), format="ppm")
        if root.state() == "withdrawn":
            root.deiconify()
        root.update_idletasks()
        now = time.monotonic()
        due = max(due + float(seconds), now)  # a slow simulator plays slowly, and never rushes
        root.after(max(1, round(1000 * (due - now))), show_next)
        return None

    root.bind("<Escape>", lambda event: root.destroy())
    root.after(0, show_next)
    print(_READY.decode(), flush=True)
    root.mainloop()
    return None


if __name__ == "__main__":
    _serve()
