"""Thelen's muscle (J Biomech Eng 125:70, 2003) with an elastic tendon, in OpenSim's form.

Forces are shares of a muscle's strength.
"""

import math
from typing import Any

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.twin.parts import Records, compiled, inlined

# The tendon's force rises exponentially to TOE_FORCE at TOE_END of its strain at full force.
TOE_FORCE, TOE_SHAPE = 0.33, 3.0
TOE_END = 99 * math.exp(TOE_SHAPE) / (166 * math.exp(TOE_SHAPE) - 67)
TOE_SCALE = TOE_FORCE / math.expm1(TOE_SHAPE)
SETTLED = 2e-5  # m; a smaller change of fibre length ends the iteration
MOST_ITERATIONS = 6


@compiled
def contract(
    muscles: Records, states: Doubles, excitations: Doubles, step: float, implicit: float
) -> None:
    """Moves each muscle on by `step` s, to its path's present length, and sets its tension.

    A fibre at low activation is very stiff, so the share `implicit` of its move is at the new
    velocity. The pull on it is taken as linear in that velocity, and the line is renewed.
    """
    for i in range(len(muscles)):
        muscle = muscles[i]
        states[i, 0] = _activate(muscle, states[i, 0], excitations[i], step)
        activation = max(states[i, 0], muscle.least)
        fibre = max(states[i, 1] + step * states[i, 2], muscle.shortest)
        start = states[i, 1] + step * (1 - implicit) * states[i, 2]
        fastest = muscle.speed * muscle.optimal * (0.25 + 0.75 * activation)
        reach = step * implicit * fastest
        bell = math.exp(-((fibre / muscle.optimal - 1) ** 2) / muscle.active_shape)
        isometric = activation * bell
        for _ in range(MOST_ITERATIONS):
            cos = math.sqrt(1 - (muscle.width / fibre) ** 2)
            tension, tendon_slope = _tendon(muscle, muscle.length - fibre * cos)
            passive, passive_slope = _passive(muscle, fibre)
            stiffness = tendon_slope / cos**2 + passive_slope
            pull = tension / cos - passive + stiffness * (fibre - start)
            rate = _fibre_rate(muscle, pull / isometric, stiffness * reach / isometric)
            move = max(start + reach * rate, muscle.shortest) - fibre
            fibre += move
            if abs(move) < SETTLED:
                break
        muscle.tension = muscle.strength * max(tension - tendon_slope * move / cos, 0.0)
        states[i, 1] = fibre
        states[i, 2] = fastest * (rate if fibre > muscle.shortest + 1e-12 else max(rate, 0.0))


@inlined
def _activate(muscle: Any, activation: float, excitation: float, step: float) -> float:
    """OpenSim's state sinks on below the least activation, and must climb back before it acts."""
    if activation < muscle.least:
        gap, factor = excitation - muscle.least, 0.5 + 1.5 * muscle.least
        rate = gap / (muscle.rise * factor) if gap > 0 else gap * factor / muscle.decay
        if activation + step * rate <= muscle.least:
            return float(activation + step * rate)
        activation, step = muscle.least, step - (muscle.least - activation) / rate
    gap, share = excitation - activation, 0.0
    for _ in range(2):  # the second time, with the time constant of the step's middle
        factor = 0.5 + 1.5 * (activation + gap * share / 2)
        x = step / (muscle.rise * factor) if gap > 0 else step * factor / muscle.decay
        share = x / (1 + x / 2 + x * x / 12)  # 1 − exp(−x)
    return float(activation + gap * share)


@inlined
def _tendon(muscle: Any, length: float) -> tuple[float, float]:
    """The force, and its slope for a metre."""
    stretch = muscle.slack * muscle.tendon_strain
    strain = (length - muscle.slack) / stretch
    if strain > TOE_END:
        slope = (1 - TOE_FORCE) / (1 - TOE_END)
        return TOE_FORCE + slope * (strain - TOE_END), slope / stretch
    if strain <= 0:
        return 0.0, 0.0
    growth = TOE_SCALE * math.exp(TOE_SHAPE / TOE_END * strain)
    return growth - TOE_SCALE, growth * TOE_SHAPE / TOE_END / stretch


@inlined
def _passive(muscle: Any, fibre: float) -> tuple[float, float]:
    if fibre <= muscle.optimal:
        return 0.0, 0.0
    rate = muscle.passive_shape / (muscle.passive_strain * muscle.optimal)
    scale = 1 / (math.exp(muscle.passive_shape) - 1)
    growth = scale * math.exp(rate * (fibre - muscle.optimal))
    return growth - scale, growth * rate


@inlined
def _fibre_rate(muscle: Any, pull: float, give: float) -> float:
    """The rate w at which the force-velocity curve meets the line F = pull − give × w.

    F is a share of the isometric force, and w of the fastest shortening. Each piece of the curve
    is w = (p F + q) / (r F + s), so the meeting point is a quadratic's root.
    """
    limit, hill = muscle.eccentric, 1 / muscle.concentric
    gain = (limit - 1) / (2 + 2 * hill)
    bend = muscle.linear_from * limit  # OpenSim goes straight on from here, short of the asymptote
    rate_at_bend = gain * (bend - 1) / (limit - bend)
    if pull + give <= 0:
        p, q, r, s = 1 + hill, -1.0, 0.0, 1.0
    elif pull <= 1:
        p, q, r, s = 1.0, -1.0, hill, 1.0
    elif pull - give * rate_at_bend < bend:
        p, q, r, s = gain, -gain, -1.0, limit
    else:
        p = gain * (limit - 1) / (limit - bend) ** 2
        q, r, s = rate_at_bend - p * bend, 0.0, 1.0
    b, c = r * pull + s + p * give, p * pull + q
    return float(2 * c / (b + math.sqrt(b * b - 4 * r * give * c)))
