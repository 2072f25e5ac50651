import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from typer.testing import CliRunner

import footfall
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.wire import from_plain
from footfall.services.cli.main import app
from footfall.services.export.write import export
from footfall.sims.task import spaces_of

STORED = Path(__file__).parents[1] / "formats/format-1/zoo/000001.safetensors"
TOWERS = [{"stop": -3, "hidden": [9, 7]}, {"start": -3}]
# Where a wide bound meets float64 actions, one float32 bit of the network's output is 1e-3.
POLICIES = {
    "SAC far from zero, with wide bounds": (
        Box(1e5, 1e5 + 3, (2, 3), np.float64),
        Box(np.float32([[-3e4, 0.1], [7, -1]]), np.float32([[1e4, 0.3], [7, 1]])),
        {"observation_clip": 1.1, "actor": {"hidden": [24, 10], "activation": "silu"}},
    ),
    "a TD3 ensemble with towers, on nested observations": (
        Dict(a=Box(-9, 9, (4,)), b=Tuple([Discrete(3, start=-1), Box(0, 1, ())])),
        Box(-2e4, 3e4, (3,), np.float64),
        {
            "name": "td3",
            "heads": 3,
            "actor": {"towers": TOWERS, "hidden": [8], "activation": "tanh", "rms_norm": False},
            "critic": {"towers": TOWERS, "action_tower": [5], "activation": "selu"},
        },
    ),
    "two heads, whose votes tie": (
        Box(-1, 1, (3,)),
        Box(-1, 1, (2,)),
        {"heads": 2, "actor": {"hidden": [8]}, "critic": {"hidden": [8]}},
    ),
    "PPO's choices, on a Discrete observation": (
        Discrete(30, start=5),
        MultiDiscrete([2, 5], start=[-1, 10]),
        {"name": "ppo", "actor": {"hidden": [8]}},
    ),
    "continuous PPO on an image": (
        Dict(camera=Box(0, 255, (30, 41, 3), np.uint8), speed=Box(-1, 1, (2,))),
        Box(-2e4, 2e4, (), np.float64),
        {"name": "ppo", "actor": {"hidden": [6], "activation": "selu"}},
    ),
}


def write_model(path, observations, actions, algorithm, env):
    spaces = spaces_of(SimpleNamespace(observation_space=observations, action_space=actions))
    torch.manual_seed(0)
    observations.seed(0)
    policy = Policy(spaces, from_plain(AlgorithmConfig, algorithm)).requires_grad_(False)
    policy.actor.out.weight.mul_(20)  # untrained actions hardly vary
    seen = np.stack([spaces.flatten(observations.sample()) for _ in range(50)])
    policy.observe(torch.from_numpy(seen[:, : spaces.value_size]))
    Model.of(policy, env, Origin(note=f"from {path}")).write(path)


def deploy(path, observations):
    """As someone would who has only the file."""
    session = onnxruntime.InferenceSession(path)
    feed = {}
    for each in json.loads(session.get_modelmeta().custom_metadata_map["inputs"]):
        values = observations
        for key in each["keys"]:
            values = [value[key] for value in values]
        feed[each["name"]] = np.array(values, each["dtype"])
    return session.run(["action"], feed)[0]


@pytest.mark.parametrize("kind", POLICIES)
def test_it_acts_as_the_model_does_at_any_batch_size(kind, tmp_path):
    space, model, out = POLICIES[kind][0], tmp_path / "model", tmp_path / "model.onnx"
    write_model(model, *POLICIES[kind], EnvConfig("Toy-v0", {"body": str(tmp_path / "leg.osim")}))
    export(model, out)
    policy = footfall.load(model)
    for size in 1, 3, 200:
        observations = [space.sample() for _ in range(size)]
        expected = np.array([policy.act(observation) for observation in observations])
        np.testing.assert_allclose(deploy(out, observations), expected, 0, 1e-5, strict=True)
    assert len(np.unique(expected, axis=0)) > 2

    onnx.checker.check_model(out, full_check=True)
    assert b"leg.osim" in out.read_bytes()
    for folder in tmp_path, Path(footfall.__file__).parent, Path(torch.__file__).parent:
        assert bytes(folder) not in out.read_bytes()


def test_the_command_exports_a_stored_model_in_float32(tmp_path):
    (out := tmp_path / "pendulum.onnx").write_text("mine")
    options = ["--out", str(out), "--float32", "--force", "--json"]
    done = CliRunner().invoke(app, ["export", str(STORED), *options], catch_exceptions=False)
    answer = json.loads(done.stdout)
    assert (answer["env_id"], done.stderr) == ("Pendulum-v1", "")
    assert [(each["name"], each["shape"]) for each in answer["inputs"]] == [
        ("observation", ["batch", 3])
    ]
    assert (answer["output"]["low"], answer["output"]["high"]) == ([-2], [2])
    graph = onnx.shape_inference.infer_shapes(onnx.load(out)).graph
    assert onnx.TensorProto.DOUBLE not in {v.type.tensor_type.elem_type for v in graph.value_info}
    observation = np.float32([0.6, 0.8, -3])
    assert deploy(out, [observation])[0] == pytest.approx(
        footfall.load(STORED).act(observation), abs=1e-5
    )


def test_a_program_that_has_drawn_a_frame_can_export(tmp_path):
    model = Path(__file__).parents[1] / "formats/format-1/zoo"
    code = f"""
import footfall
env = footfall.make("Hopper-v5", render_mode="rgb_array")
env.reset(), env.render(), env.close()
footfall.export("{next(model.glob("*.safetensors"))}", "out.onnx")
"""
    variables = os.environ | {"MUJOCO_GL": "egl"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=variables, check=True)
    onnx.checker.check_model(tmp_path / "out.onnx")


def test_bad_input_is_refused_and_leaves_files_alone(tmp_path):
    (mine := tmp_path / "mine.onnx").write_text("mine")
    for model, out, cause in (
        (STORED, mine, "--force"),
        (STORED, tmp_path / "model.pt", "must end in .onnx"),
        (mine, tmp_path / "new.onnx", "no model file"),
        (tmp_path, tmp_path / "new.onnx", "zoo fetch"),
    ):
        with pytest.raises(InputError, match=cause):
            export(model, out)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
