"""A model's bone meshes, as triangles in each body's own frame."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.opensim_package import load_opensim, models_folder
from footfall.sims.prosthetics.pose import placement
from footfall.sims.prosthetics.simulator import Simulator

_ROD_RADIUS = 0.015  # m
_GRAIN = 0.008  # m; finer detail than this is under two pixels


def load_bones(simulator: Simulator) -> list[Doubles]:
    """For each body, [triangles, 3 corners, 3]. One without a mesh gets rods to its joints."""
    home = simulator.path.parent
    folders = [home / "Geometry", home, models_folder() / "Geometry"]
    bones = []
    for body in simulator.skeleton.bodies.values():
        parts = list(_meshes(body, folders)) or list(_rods(body, simulator))
        bones.append(_coarsened(np.concatenate(parts)) if parts else np.empty((0, 3, 3)))
    return bones


def _coarsened(triangles: Doubles) -> Doubles:
    """Merge the corners in each cell of a grid: painting takes time for each triangle."""
    corners = triangles.reshape(-1, 3)
    _, first, cell = np.unique(
        np.round(corners / _GRAIN), axis=0, return_index=True, return_inverse=True
    )
    faces = np.unique(np.sort(cell.reshape(-1, 3)), axis=0)
    return corners[first][faces[(np.diff(faces) > 0).all(1)]]


def _meshes(body: Any, folders: list[Path]) -> Iterator[Doubles]:
    opensim = load_opensim()
    for component in body.getComponentsList():
        if not (mesh := opensim.Mesh.safeDownCast(component)):
            continue
        paths = [folder / mesh.get_mesh_file() for folder in folders]
        if path := next((path for path in paths if path.is_file()), None):
            surface = opensim.PolygonalMesh()
            try:
                surface.loadFile(str(path))
            except RuntimeError:  # a format that Simbody cannot read is as good as no file
                continue
            corners = _triangles(surface) * mesh.get_scale_factors().to_numpy()
            offset = placement(mesh.getFrame().findTransformInBaseFrame())
            yield corners @ offset[:, :3].T + offset[:, 3]


def _rods(body: Any, simulator: Simulator) -> Iterator[Doubles]:
    opensim = load_opensim()
    # Simbody's unit cylinder lies along z and spans −1 to 1.
    cylinder = _triangles(opensim.PolygonalMesh.createCylinderMesh(opensim.UnitVec3(0, 0, 1), 1, 1))
    for joint in simulator.skeleton.joints.values():
        if joint.getParentFrame().findBaseFrame().getName() == body.getName():
            child = joint.getChildFrame()
            end = placement(child.findTransformBetween(simulator.state, body))[:, 3]
            across = np.linalg.svd(end[None])[2][1:] * _ROD_RADIUS
            yield cylinder @ np.vstack([across, end / 2]) + end / 2


def _triangles(surface: Any) -> Doubles:
    vertices = [surface.getVertexPosition(i).to_numpy() for i in range(surface.getNumVertices())]
    fans = [
        [surface.getFaceVertex(face, corner) for corner in (0, i, i + 1)]
        for face in range(surface.getNumFaces())
        for i in range(1, surface.getNumVerticesForFace(face) - 1)
    ]
    return np.take(vertices, fans, axis=0)
