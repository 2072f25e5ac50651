"""`export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from footfall.services.cli.common import Force, Json, answer


def export(
    model: Annotated[Path, Argument(metavar="MODEL")],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="Where to write it.")],
    float32: Annotated[
        bool, Option("--float32", help="For runtimes without float64. It is less exact.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX: the env's own observations in, its own actions out."""
    # torch's tracer would load Triton for nothing, which then reports leaks at the command's exit.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    from footfall.services.export.write import export

    done = export(model, out, float32=float32, force=force)
    ends = [*done.description["inputs"], done.description["output"]]
    lines = [f"Wrote {out}. Under onnxruntime it differs from `act` by {done.largest_error:.2g}."]
    for end in ends:
        way, shape = "out" if end is ends[-1] else "in ", ", ".join(map(str, end["shape"]))
        lines.append(f"  {way} {end['name']!r}: {end['dtype']} [{shape}]")
    if done.description["env"].get("tracking"):
        lines.append(
            "These are the tracking env's observations and actions: they need its reference."
        )
    plain = {"path": str(out), "largest_error": done.largest_error, **done.description}
    answer(as_json, plain, "\n".join(lines))
