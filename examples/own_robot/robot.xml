<mujoco model="beetle">
  <compiler assetdir="assets" angle="degree"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint damping="0.05" armature="0.002" range="-45 45"/>
    <geom type="capsule" size="0.012" rgba="0.25 0.25 0.3 1" contype="1" conaffinity="0"/>
    <position kp="2" inheritrange="1" forcerange="-1 1"/>
  </default>
  <include file="parts/floor.xml"/>
  <asset>
    <mesh name="shell" file="shell.obj" scale="0.1 0.1 0.1"/>
  </asset>
  <worldbody>
    <body name="torso" pos="0 0 0.092">
      <freejoint/>
      <geom type="mesh" mesh="shell" mass="0.6" rgba="0.85 0.35 0.15 1"/>
      <body pos="0.08 0.055 0">
        <joint name="front_left" axis="0 1 0"/>
        <geom fromto="0 0 0 0 0.02 -0.08"/>
      </body>
      <body pos="0.08 -0.055 0">
        <joint name="front_right" axis="0 1 0"/>
        <geom fromto="0 0 0 0 -0.02 -0.08"/>
      </body>
      <body pos="-0.08 0.055 0">
        <joint name="hind_left" axis="0 1 0"/>
        <geom fromto="0 0 0 0 0.02 -0.08"/>
      </body>
      <body pos="-0.08 -0.055 0">
        <joint name="hind_right" axis="0 1 0"/>
        <geom fromto="0 0 0 0 -0.02 -0.08"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="front_left" joint="front_left"/>
    <position name="front_right" joint="front_right"/>
    <position name="hind_left" joint="hind_left"/>
    <position name="hind_right" joint="hind_right"/>
  </actuator>
</mujoco>
