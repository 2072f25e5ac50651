# footfall train examples/own_robot/robot.yaml --run-dir runs/beetle
env:
  id: footfall/Robot-v0
  kwargs:
    xml_file: robot.xml # beside this file
    reward: reward.py:walk
    reward_kwargs: {energy_cost: 0.005}
    frame_skip: 10
    max_tilt: {torso: 60} # more is a fall
  time_limit: 100
  info: {speed: mean, energy: sum, reward_forward: sum, reward_energy: sum}
stop:
  steps: 40000
