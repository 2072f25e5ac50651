"""`footfall/ProstheticsTwin-v0`."""

from pathlib import Path

from footfall.sims.prosthetics.envs import ProstheticsEnv
from footfall.sims.prosthetics.frame import Detail
from footfall.sims.prosthetics.simulator import Simulator


class ProstheticsTwinEnv(ProstheticsEnv):
    """The 2018 challenge on the body's twin, with the same arguments, features and rewards."""

    def _new_simulator(self, path: Path, detail: Detail | None) -> Simulator:
        # Not above, so that a missing extra is named before Numba is missed.
        from footfall.sims.prosthetics.twin.simulator import Twin

        return Twin(path, self.settings.accuracy, detail, self.settings.substeps)
