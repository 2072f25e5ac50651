"""Writes the stubs. In a checkout's root: `python -m footfall.services.rpc.generate`."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

PACKAGE = "footfall/services/rpc"


def generate(checkout: Path, out: Path) -> None:
    """Compile the checkout's .proto into `out / PACKAGE`."""
    plugins = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(
        [
            *(sys.executable, "-m", "grpc_tools.protoc"),
            # protoc derives imports from the file's path, so it is shown the package's.
            f"--proto_path={PACKAGE}=proto/footfall/v1",
            *(f"--{kind}_out={out}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")),
            f"{PACKAGE}/service.proto",
        ],
        cwd=checkout,
        env=os.environ | {"PATH": plugins},
        check=True,
    )


if __name__ == "__main__":
    generate(Path.cwd(), Path.cwd())
