"""What `--slurm` does: use the job's other nodes, and go back in the queue when time runs out."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from footfall.core.errors import RunError
from footfall.core.machine import in_slurm_job
from footfall.services.lifetime import heard

LEAVING_SECONDS = 5.0  # for the other nodes to remove their files


def other_nodes() -> int:
    return int(os.environ.get("SLURM_JOB_NUM_NODES") or 1) - 1


@contextmanager
def other_nodes_joining(run_dir: Path) -> Iterator[None]:
    """The learner stays outside this step: Slurm may kill a step's tasks without any grace."""
    count, here = other_nodes(), os.environ.get("SLURMD_NODENAME") or socket.gethostname()
    command = [
        *("srun", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1"),
        *(f"--exclude={here}", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none"),
        *("--export=ALL", "--kill-on-bad-exit=0", "--no-kill", "--wait=0", "--job-name=actors"),
        *(sys.executable, "-P", "-m", "footfall", "node", "--join", str(run_dir)),
    ]
    try:
        step = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise RunError(f"cannot run srun for the job's other nodes: {error.strerror}") from error
    with step:
        try:
            yield
        finally:
            step.send_signal(signal.SIGUSR1)  # which it passes on. At SIGTERM it kills its tasks
            with suppress(subprocess.TimeoutExpired):
                step.wait(LEAVING_SECONDS)
            step.kill()


def requeue_if_warned(*, has_begun: bool = True) -> None:
    """After `--signal=USR1`. SIGTERM may be `scancel`, and Slurm requeues a pre-empted job itself.

    Call it last: Slurm then ends this process.
    """
    if signal.SIGUSR1 not in heard or not in_slurm_job():
        return
    if not has_begun:  # it would go round for ever
        print("warning: not requeued, as its time ran out before training began", file=sys.stderr)
        return
    job = os.environ["SLURM_JOB_ID"]
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):  # its last task's id names the whole array
        job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    sys.stdout.flush()
    print(f"putting job {job} back in the queue", file=sys.stderr, flush=True)
    try:
        subprocess.run(["scontrol", "requeue", job], stdin=subprocess.DEVNULL, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"warning: job {job} may not be requeued: {error}", file=sys.stderr)
