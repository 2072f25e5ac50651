"""The chaos benchmark, with a few of its faults, and without waiting for a good return."""

import random
from contextlib import closing
from math import inf

import pytest
from chaos import LIGHT, Chaos, settings
from supervisor import Supervisor

PLANS = {
    "embedded": [
        ("actor", "evaluator in a zoo write", "nan", "exception"),
        ("leak", "hub"),
        ("learner in a checkpoint",),
        ("Ray node",),
    ],
    "redis": [
        ("hang", "Redis", "learner", "segfault in evaluation"),
        ("actors' service, SIGTERM",),
        ("everything",),
    ],
}


@pytest.mark.parametrize("layout", PLANS)
def test_a_run_outlives_its_faults(layout, tmp_path, program):
    if layout == "redis":
        program("redis-server")
    with closing(Supervisor(tmp_path, layout, settings(tmp_path) | LIGHT)) as run:
        chaos = Chaos(run, random.Random(0), goal=-inf)
        chaos.recover()
        chaos.fill_replay()
        for *together, last in PLANS[layout]:
            for fault in together:
                chaos.strike(fault, overlap=True)
            chaos.strike(last)
        broken = chaos.broken_promises()
    assert not broken, "\n".join(broken)
