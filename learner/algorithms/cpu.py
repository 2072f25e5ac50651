"""Sets this process up for many small updates."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def tuned_for_updates(threads: int) -> Iterator[None]:
    """Undone afterwards, for the learner may run in a user's own program."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands
    # an update's tensors back to the kernel, and faults them in again (mallopt(3)).
    torch.empty(2**24, dtype=torch.uint8)
    torch.set_flush_denormal(True)  # Adam's moments decay into them, and a CPU then crawls
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
