"""Starts a peer's script on its own cores."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def launch(
    script: str, arguments: Sequence[str], cores: Sequence[int], **options: Any
) -> subprocess.Popen[bytes]:
    """XLA sizes its thread pool by the affinity; torch and BLAS go by these variables."""
    threads = dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(len(cores))
    )
    return subprocess.Popen(
        [sys.executable, Path(__file__).with_name(script), *arguments],
        env=os.environ | threads | {"JAX_PLATFORMS": "cpu"} | options.pop("env", {}),
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        **options,
    )
