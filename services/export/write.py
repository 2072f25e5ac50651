"""Exports a model file, and writes the result only once it has been seen to act the same."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from footfall.core.errors import InputError, RunError
from footfall.core.files import OutputFile, PathLike, ending_in
from footfall.core.imports import without_collections
from footfall.core.model_file import Model
from footfall.services.export.layout import as_metadata, describe

TOLERANCE = 1e-5
MOST_BYTES = 2**31 - 2**24  # of weights: a protobuf message ends at 2 GiB


@dataclass(frozen=True)
class Exported:
    path: Path
    description: dict[str, Any]  # as in the file's metadata
    largest_error: float  # from `act`, under onnxruntime


def export(
    model: PathLike, out: PathLike, *, float32: bool = False, force: bool = False
) -> Exported:
    """With `float32` the graph suits more runtimes, and is no longer held to the tolerance."""
    path, out = Path(model).expanduser(), ending_in(out, (".onnx",))
    file = OutputFile(out, force=force)
    if path.is_dir():
        raise InputError(f"{path} is a directory: `footfall zoo fetch` gives a run's model file")
    stored = Model.read(path)
    if sum(each.size for each in stored.weights.values()) * (4 if float32 else 8) > MOST_BYTES:
        raise InputError(f"{path} has more weights than fit in an ONNX file (2 GiB)")
    for package in "onnx", "onnxscript", "onnxruntime":
        if not find_spec(package):
            raise InputError(
                f"export needs {package}: in footfall's checkout, pip install '.[onnx]'"
            )

    if "OpenGL" in sys.modules:
        # The exporter would load Triton, whose LLVM crashes a process that already holds Mesa's.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    with without_collections():
        import onnx.helper

        from footfall.services.export.check import largest_error
        from footfall.services.export.graph import trace

    exact, description = stored.exact_policy(), describe(stored.header)
    graph = trace(stored.policy().requires_grad_(False) if float32 else exact)
    onnx.helper.set_model_props(graph, as_metadata(description))
    data = graph.SerializeToString()
    error = largest_error(data, exact)
    if not (float32 or error <= TOLERANCE):
        raise RunError(
            f"the exported actions differ from {path}'s by {error:.2g}: nothing is written"
        )
    file.write(data)
    return Exported(out, description, error)
