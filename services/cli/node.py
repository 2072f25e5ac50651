"""`footfall node`: one node of a Ray cluster, in the foreground."""

import json
import re
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from footfall.core.errors import InputError
from footfall.services.cli.common import STOPPED_EARLY, Json

HEAD_PORT = 6380  # Ray's own default is Redis's too


def node(
    join: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT|DIR",
            help="The head to join, or the directory of a run with --head. Else this is the head.",
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="The name by which others reach this head.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=1024,
            max=65535,
            help="The port that is open while the node is up.",
            show_default=f"{HEAD_PORT} on a head, else a free one",
        ),
    ] = None,
    cpus: Annotated[
        int | None, typer.Option(min=0, help="CPUs offered to workers.", show_default="all")
    ] = None,
    gpus: Annotated[int, typer.Option(min=0, help="GPUs offered to a sweep's trials.")] = 0,
    token_file: Annotated[
        Path | None,
        typer.Option(help="Holds the token that all nodes share.", show_default="RAY_AUTH_TOKEN"),
    ] = None,
    wait_minutes: Annotated[
        float, typer.Option(min=0, help="How long a run's node waits for a learner.")
    ] = 10,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="At SIGUSR1, put the job back in the queue.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run a node of a Ray cluster until Ctrl-C or SIGTERM, or until its run has finished."""
    from footfall.services.lifetime import on_signals

    stop = threading.Event()
    with on_signals(stop.set):
        from footfall.core import machine
        from footfall.services.display import display
        from footfall.services.ray_cluster import cluster_token, run_head, run_worker
        from footfall.services.ray_start import LOOPBACK, Node
        from footfall.services.run_head import actor_cpus, serve_run
        from footfall.services.slurm import requeue_if_warned

        if join and host:
            raise InputError(
                "--host is for a head: a node that joins uses its address towards the head"
            )
        run_dir = _run_directory(join) if join else None
        if run_dir and token_file:
            raise InputError("a run's node takes no --token-file: it finds the token in the run")
        offered = cpus if cpus is not None else actor_cpus() if run_dir else machine.cores()

        def up(node: Node) -> None:
            nonlocal as_json
            words = f"{node.host} offers {offered} CPUs to the cluster at {node.head}"
            print(words, file=sys.stderr)
            if as_json:
                plain = {"address": node.head, "host": node.host, "cpus": offered}
                print(json.dumps(plain), flush=True)
                as_json = False  # it may join again

        if run_dir:
            with display():
                if serve_run(run_dir, port or 0, offered, 60 * wait_minutes, stop, up):
                    return
        elif join:
            run_worker(join, port or 0, cluster_token(token_file), offered, stop, up, gpus)
        else:
            token = cluster_token(token_file)
            run_head(host or LOOPBACK, port or HEAD_PORT, token, offered, stop, up, gpus)
        if slurm:
            requeue_if_warned()
        if run_dir and not stop.is_set():
            raise typer.Exit(STOPPED_EARLY)


def _run_directory(join: str) -> Path | None:
    """It need not exist yet, if it is written with a slash: the learner may still be queued."""
    path = Path(join).expanduser()
    if path.is_dir() or ("/" in join and "://" not in join and not path.exists()):
        return path.absolute()
    if re.fullmatch(r"[^/]+:\d+", join):
        return None
    raise InputError(f"{join!r} is neither HOST:PORT nor a run directory, such as ./{path.name}")
