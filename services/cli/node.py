"""`footfall node`: one node of a Ray cluster, in the foreground."""

import json
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from footfall.core.errors import InputError
from footfall.services.cli.common import Json

HEAD_PORT = 6380  # Ray's own default is Redis's too


def node(
    join: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="The head to join. Without it, this is the head."),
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
    token_file: Annotated[
        Path | None,
        typer.Option(help="Holds the token that all nodes share.", show_default="RAY_AUTH_TOKEN"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a node of a Ray cluster until Ctrl-C or SIGTERM."""
    from footfall.core import machine
    from footfall.services.lifetime import on_signals
    from footfall.services.ray_cluster import cluster_token, run_head, run_worker
    from footfall.services.ray_start import LOOPBACK, Node

    if join and host:
        raise InputError(
            "--host is for a head: a node that joins uses its address towards the head"
        )
    token = cluster_token(token_file)
    offered = machine.cores() if cpus is None else cpus
    stop = threading.Event()

    def up(node: Node) -> None:
        nonlocal as_json
        print(f"{node.host} offers {offered} CPUs to the cluster at {node.head}", file=sys.stderr)
        if as_json:
            print(
                json.dumps({"address": node.head, "host": node.host, "cpus": offered}), flush=True
            )
            as_json = False  # it may join again

    with on_signals(stop.set):
        if join:
            run_worker(join, port or 0, token, offered, stop, up)
        else:
            run_head(host or LOOPBACK, port or HEAD_PORT, token, offered, stop, up)
