"""Each kind of parameter against a closed form, or a model that was compiled with its value."""

import math

import mujoco
import numpy as np
import pytest

G = 9.81
SLIDES = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/>'


def run(env, steps, action=()):
    return np.array([env.step(np.array(action))[0] for _ in range(steps)])


def blocks(more=""):
    bodies = "".join(
        f'<body name="{name}" pos="0 {y} .1">{SLIDES}'
        f'<geom name="{name}_geom" size=".1" condim="1" friction=".6"/></body>'
        for name, y in (("near", 0), ("far", 1))
    )
    return f"""<option timestep=".002" cone="elliptic"/>
        <worldbody><geom name="floor" type="plane" size="9 9 1" friction=".8"/>{bodies}</worldbody>
        {more}"""


def frictions(env):
    """From how far each block slides: v² / 2μg."""
    run(env, 50)
    env.unwrapped.data.qvel[[0, 2]] = 2
    return 2**2 / (2 * G * run(env, 600)[-1, [0, 2]])


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"friction": {"value": 0.3}}, [0.3, 0.3]),
        ({"friction": {"value": 0.3, "of": "floor"}}, [0.3, 0.3]),
        ({"friction": {"value": 0.3, "of": ["near_geom"]}}, [0.3, 0.8]),
        ({"friction": {"value": 0.5, "factor": True}}, [0.4, 0.4]),
        ({"friction": {"value": 0.5, "factor": True, "of": "far"}}, [0.8, 0.4]),
        (
            {
                "a": {"kind": "friction", "of": "near", "value": 0.25},
                "b": {"kind": "friction", "of": "far", "value": 0.5},
            },
            [0.25, 0.5],
        ),
        (
            {"friction": {"of": "floor", "value": 0.3}, "restitution": {"of": "far", "value": 0.1}},
            [0.3, 0.3],
        ),
    ],
)
def test_a_block_slides_as_far_as_its_friction_allows(scene, parameters, expected):
    assert frictions(scene(blocks(), **parameters)) == pytest.approx(expected, rel=0.05)


def test_friction_reaches_an_explicit_pair(scene):
    pair = '<contact><pair geom1="floor" geom2="near_geom" friction=".7 .7" condim="3"/></contact>'
    env = scene(blocks(pair), friction={"value": 0.3, "of": "near"})
    assert frictions(env) == pytest.approx([0.3, 0.8], rel=0.05)


@pytest.mark.parametrize("of", [None, "ball"])
@pytest.mark.parametrize("solref", [".02 1", "-2500 -30"])
@pytest.mark.parametrize("restitution", [0.02, 0.3, 0.8])
def test_a_ball_leaves_the_floor_with_that_share_of_its_speed(scene, restitution, solref, of):
    env = scene(
        f"""<option timestep=".0001" gravity="0 0 0"/>
        <default><geom solref="{solref}" solimp=".95 .95 .001" condim="1"/></default>
        <worldbody><geom type="plane" size="1 1 1"/>
        <body name="ball" pos="0 0 .101"><joint type="slide"/><geom size=".1"/></body>
        </worldbody>""",
        restitution={"value": restitution, "of": of},
    )
    env.unwrapped.data.qvel[0] = -1
    mujoco.mj_step(env.unwrapped.model, env.unwrapped.data, 2000)
    assert env.unwrapped.data.qvel[0] == pytest.approx(restitution, rel=0.03)


def test_a_pendulum_swings_and_dies_away_as_its_parameters_say(scene):
    values = {"mass": 3.0, "damping": 0.4, "armature": 0.2, "stiffness": 5.0}
    env = scene(
        """<option timestep=".005" integrator="RK4"/><worldbody><body><joint axis="0 1 0"/>
        <geom size=".2" pos="0 0 -.5"/></body></worldbody>""",
        **{name: {"value": value} for name, value in values.items()},
    )
    env.unwrapped.data.qpos[0] = 0.01
    inertia = 3 * (0.5**2 + 0.4 * 0.2**2) + 0.2
    decay, time = 0.4 / (2 * inertia), 0.005 * np.arange(1, 601)
    rate = math.sqrt((3 * G * 0.5 + 5) / inertia - decay**2)
    swing = np.exp(-decay * time) * (np.cos(rate * time) + decay / rate * np.sin(rate * time))
    assert run(env, 600)[:, 0] == pytest.approx(0.01 * swing, abs=1e-6)


CART = """<worldbody><body><joint name="x" type="slide" axis="1 0 0" range="-9 9"/>
    <geom size=".1" mass="2"/></body></worldbody><actuator>{}</actuator>"""


def test_a_cart_gains_speed_by_its_force_less_dry_friction_over_its_mass_of_the_moment(scene):
    motor = CART.format('<motor joint="x" gear="-3"/>')
    env = scene(motor, power={"value": 10}, joint_friction={"value": 2}, mass={"range": [1, 9]})
    for mass in 4, 1:
        env.set_physics({"mass": mass})
        speeds = run(env, 100, [-1])[:, 1]
        assert (speeds[-1] - speeds[-2]) / 0.002 == pytest.approx((10 - 2) / mass)


def test_a_stronger_servo_keeps_its_target(scene):
    servo = CART.format('<position joint="x" kp="50" kv="20"/>')
    path = run(scene(servo, power={"value": 4, "factor": True}), 2000, [0.5])
    assert path[0, 1] / 0.002 == pytest.approx(200 * 0.5 / 2, rel=0.1)
    assert path[-1, 0] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("force", [30, -1])
def test_a_muscle_pulls_in_proportion_to_its_power(scene, force):
    forces = []
    for factor in 1, 3:
        muscle = CART.format(f'<muscle joint="x" force="{force}" lengthrange="-1 1"/>')
        env = scene(muscle, power={"value": factor, "factor": True})
        env.unwrapped.data.act[0] = 1
        env.step(np.ones(1))
        forces.append(env.unwrapped.data.qfrc_actuator[0])
    assert forces[0] < 0
    assert forces[1] == pytest.approx(3 * forces[0])


def test_derived_constants_are_those_of_a_model_compiled_with_that_mass(scene):
    arm = """<statistic extent="7"/><worldbody><body><joint name="a" axis="0 1 0"/>
        <geom size=".1" mass="1"/><body name="hand" pos=".5 0 0"><joint axis="0 1 0"/>
        <geom type="box" size=".1 .2 .3" pos=".2 0 0" mass="{}"/></body></body></worldbody>
        <actuator><motor joint="a"/></actuator>"""
    ours = scene(arm.format(2), mass={"of": "hand", "value": 9}).unwrapped.model
    compiled = mujoco.MjModel.from_xml_string(f"<mujoco>{arm.format(9)}</mujoco>")
    for name in (
        *("body_inertia", "body_subtreemass", "body_invweight0"),
        *("dof_invweight0", "dof_M0", "actuator_acc0"),
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(compiled, name), 1e-9, err_msg=name)
    assert ours.stat.extent == 7
