"""Draws a pose on the CPU, so it needs no screen, no OpenGL and no Java."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from footfall.sims.prosthetics.bones import load_bones
from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.pose import Pose
from footfall.sims.prosthetics.simulator import Simulator

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 848, 480
BACKGROUND: Colour = (22, 26, 34)
GROUND: Colour = (62, 70, 84)
TEXT: Colour = (214, 220, 230)
BONE: Colour = (240, 234, 216)
RESTING: Colour = (50, 110, 255)
ACTIVE: Colour = (255, 40, 30)
TARGET: Colour = (255, 200, 40)
ACTUAL: Colour = (60, 220, 140)

_SHADES = [tuple(shade) for shade in np.outer(np.linspace(0.4, 1, 64), BONE).astype(int).tolist()]
_FINE = 2  # drawn this much larger and scaled down, for smooth edges
_METRE = 215  # pixels
_PIECE = 6  # parts into which a stretch of muscle is cut, each hidden or shown on its own
_PANEL = 640  # where the column of readings starts


@dataclass(frozen=True)
class _View:
    """An orthographic camera that follows the pelvis, and looks down a little."""

    left: int
    right: int
    azimuth: float  # 0 sees the right side of a walker who faces along x; π/2, the front

    @cached_property
    def axes(self) -> Doubles:
        """Rows: to the picture's right, down it, and towards the camera."""
        sin, cos, tilt = math.sin(self.azimuth), math.cos(self.azimuth), 0.14
        toward = np.array([sin * math.cos(tilt), math.sin(tilt), cos * math.cos(tilt)])
        right = np.array([cos, 0, -sin])
        return np.array([right, np.cross(right, toward), toward])

    def project(self, points: Doubles, pose: Pose) -> Doubles:
        """Points in the ground's frame, [..., 3] → x, y and nearness, in fine pixels."""
        below_pelvis = np.array([pose.frame.position.real, 0, -pose.frame.position.imag])
        origin = np.array([(self.right - self.left) / 2, HEIGHT - 60, 0])
        return np.asarray(_FINE * (_METRE * (points - below_pelvis) @ self.axes.T + origin))


_VIEWS = (_View(0, 400, 0.0), _View(400, _PANEL, math.pi / 2))


class Painter:
    """The body from the side and the front, beside a dial of its target and actual velocity."""

    def __init__(self, simulator: Simulator) -> None:
        self._bones = load_bones(simulator)
        self._font = ImageFont.load_default(15 * _FINE)

    def paint(self, pose: Pose) -> NDArray[np.uint8]:
        """[HEIGHT, WIDTH, 3]"""
        triangles = np.concatenate(
            [
                bone @ placement[:, :3].T + placement[:, 3]
                for bone, placement in zip(self._bones, pose.placements, strict=True)
            ]
        )
        picture = _canvas(WIDTH)
        for view in _VIEWS:
            part = _canvas(view.right - view.left)
            draw = ImageDraw.Draw(part)
            _draw_ground(draw, view, pose)
            _draw_body(draw, view, pose, triangles)
            picture.paste(part, (view.left * _FINE, 0))
        self._draw_readings(ImageDraw.Draw(picture), pose)
        return np.array(picture.reduce(_FINE))

    def _draw_readings(self, draw: ImageDraw.ImageDraw, pose: Pose) -> None:
        def at(point: complex) -> tuple[float, float]:
            return point.real * _FINE, point.imag * _FINE

        def write(text: str, y: float, colour: Colour = TEXT, x: float = 20) -> None:
            draw.text(at(complex(_PANEL + x, y)), text, colour, self._font)

        write(f"{pose.seconds:.2f} s", 20)
        write("from above, 1 m/s a ring", 66)
        centre, ring = complex((_PANEL + WIDTH) / 2, 190), 28
        for speed in (1, 2, 3):
            draw.circle(at(centre), speed * ring * _FINE, outline=GROUND, width=_FINE)
        arrows = ("target", pose.target, TARGET, 6), ("actual", pose.frame.velocity, ACTUAL, 3)
        for row, (name, velocity, colour, width) in enumerate(arrows):
            tip = centre + ring * velocity.conjugate()
            draw.line([at(centre), at(tip)], colour, width * _FINE)
            draw.circle(at(tip), width * _FINE, colour)
            write(name, 296 + 22 * row, colour)
            write(f"{abs(velocity):.2f} m/s", 296 + 22 * row, colour, x=80)

        write("muscle activation", 380)
        for x in range(168):
            top = complex(_PANEL + 20 + x, 406)
            draw.line([at(top), at(top + 12j)], _muscle_colour(x / 167), _FINE)
        write("0", 422)
        write("1", 422, x=180)


def _canvas(width: int) -> Image.Image:
    return Image.new("RGB", (width * _FINE, HEIGHT * _FINE), BACKGROUND)


def _muscle_colour(activation: float) -> Colour:
    share = math.sqrt(max(activation, 0))  # walking seldom takes a muscle past a half
    red, green, blue = (
        round(low + share * (high - low)) for low, high in zip(RESTING, ACTIVE, strict=True)
    )
    return red, green, blue


def _draw_ground(draw: ImageDraw.ImageDraw, view: _View, pose: Pose) -> None:
    """Half-metre tiles, fixed to the ground so that they show the walker's progress."""
    position = pose.frame.position
    middle = np.round(2 * np.array([position.real, 0, -position.imag])) / 2
    for offset in np.arange(-1.5, 1.6, 0.5):
        for ends in ([[offset, 0, -1.5], [offset, 0, 1.5]], [[-1.5, 0, offset], [1.5, 0, offset]]):
            line = view.project(middle + ends, pose)
            draw.line(line[:, :2].ravel().tolist(), GROUND, _FINE)


def _draw_body(draw: ImageDraw.ImageDraw, view: _View, pose: Pose, triangles: Doubles) -> None:
    """Bone triangles and pieces of muscle, the farthest first."""
    corners = view.project(triangles, pose)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = np.abs(normals[:, 2]) / (np.linalg.norm(normals, axis=1) + 1e-12)
    shapes = corners[..., :2].reshape(-1, 6).tolist()
    colours = [_SHADES[shade] for shade in (facing * (len(_SHADES) - 1)).astype(int).tolist()]
    nearness = corners[..., 2].mean(1).tolist()

    for path, activation in zip(pose.muscle_paths, pose.activations, strict=True):
        points = view.project(path, pose)
        cuts = np.linspace(points[:-1], points[1:], _PIECE + 1)
        pieces = np.stack([cuts[:-1], cuts[1:]], -2).reshape(-1, 2, 3)
        shapes += pieces[..., :2].reshape(-1, 4).tolist()
        colours += [_muscle_colour(activation)] * len(pieces)
        nearness += pieces[..., 2].max(1).tolist()

    for index in np.argsort(nearness).tolist():
        if index < len(corners):
            draw.polygon(shapes[index], colours[index])
        else:
            draw.line(shapes[index], colours[index], 3 * _FINE)
