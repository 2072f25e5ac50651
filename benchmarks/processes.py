"""Runs a command, and measures it together with every process that it starts."""

import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from footfall.core.machine import held_bytes

SAMPLE_SECONDS = 0.25  # a process's last moments go uncounted, so CPU seconds are a little low


@dataclass(frozen=True)
class Usage:
    stdout: str
    seconds: float
    cpu_seconds: float
    own_bytes: int  # the most that the command's own process held
    child_bytes: int  # the most that any other did
    total_bytes: int  # the most that all held at once, with their shared libraries counted once


def watch(command: Sequence[object]) -> Usage:
    cpu: dict[int, float] = {}
    held: dict[int, int] = {}
    totals = [0]
    over = threading.Event()

    def sample(root: psutil.Process) -> None:
        while not over.wait(SAMPLE_SECONDS):
            with suppress(psutil.NoSuchProcess):
                family = [root, *root.children(recursive=True)]
                for each in family:
                    cpu[each.pid] = sum(each.cpu_times()[:2])
                    held[each.pid] = max(held.get(each.pid, 0), held_bytes(each))
                shared = max(each.memory_info().rss - held_bytes(each) for each in family)
                totals.append(shared + sum(map(held_bytes, family)))

    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        words = list(map(str, command))
        with psutil.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            (sampler := threading.Thread(target=sample, args=[process], daemon=True)).start()
            stdout, _ = process.communicate()
        seconds = time.perf_counter() - started
        over.set()
        sampler.join()
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(words)} failed:\n{errors.read()[-3000:]}")
    own = held.pop(process.pid, 0)
    return Usage(
        stdout, seconds, sum(cpu.values()), own, max(held.values(), default=0), max(totals)
    )
