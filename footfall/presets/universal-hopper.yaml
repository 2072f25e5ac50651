# One policy for every Hopper in a range of five physical parameters, which it is told.
# `footfall identify` then estimates them for it.
env:
  id: footfall/HopperParams-v0
  kwargs: {parameters: 5}
minutes: 25
