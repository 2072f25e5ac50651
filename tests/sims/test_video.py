import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from footfall.core.env_config import EnvConfig
from footfall.core.errors import RunError
from footfall.sims.factory import make
from footfall.sims.rendering import Camera, choose_opengl
from footfall.sims.video import encode

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
FRAMES = [np.full((31 + 9 * i, 45, 3), colour, np.uint8) for i, colour in enumerate(COLOURS)]


def test_an_mp4_takes_odd_and_changing_sizes(tmp_path):
    encode(FRAMES, 12.5, tmp_path / "-a: b.MP4")
    facts, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "-a: b.MP4"))
    assert (facts["fps"], facts["size"], facts["pix_fmt"][:7]) == (12.5, (46, 32), "yuv420p")
    assert np.array([[*frame[:3]] for frame in frames]) == pytest.approx(np.array(COLOURS), abs=6)


def test_a_gif_keeps_its_colours_and_its_pace(tmp_path):
    encode(FRAMES, 12.5, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        seen = [
            (frame.convert("RGB").getpixel((5, 5)), frame.info["duration"])
            for frame in ImageSequence.Iterator(gif)
        ]
    assert seen == [(colour, 80) for colour in COLOURS]


def test_a_failure_of_the_encoder_is_an_error(tmp_path):
    with pytest.raises(RunError, match=r"could not write a\.mp4: .*No such file"):
        encode(FRAMES * 200, 25, tmp_path / "absent" / "a.mp4")


@pytest.mark.parametrize("kwargs", [{}, {"camera_id": -1}])
def test_a_body_that_has_gone_far_is_in_view_and_on_a_floor(kwargs):
    choose_opengl()
    small = {"width": 96, "height": 96, **kwargs}
    env = make(EnvConfig("Hopper-v5", small), render_mode="rgb_array")
    camera, inner = Camera(env, plain=True), env.unwrapped
    env.reset(seed=0)
    for _ in range(30):  # its floor ends at 20 m
        inner.set_state(inner.data.qpos + np.eye(6)[0] * 10, inner.data.qvel)
        red, green, blue = camera.shoot().astype(int).transpose(2, 0, 1)
    camera.close()
    env.close()
    assert (red > blue + 40)[:, 32:64].sum() > 30  # the body is brown
    assert green[-20:, :32].std() > 30  # tiles, where there would be sky
    assert inner.model.geom("floor").size[0] > 0
