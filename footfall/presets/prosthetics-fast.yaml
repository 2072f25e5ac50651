# A prosthetic walker from nothing on two cores: it learns in the twin, and is scored in OpenSim.
env:
  id: footfall/ProstheticsTwin-v0
  kwargs: {shaping: follow}
