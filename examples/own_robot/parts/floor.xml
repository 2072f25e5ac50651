<mujoco>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.7 0.8 0.9" rgb2="1 1 1" width="8" height="64"/>
    <texture name="tiles" type="2d" file="tiles.png"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="6 6"/>
  </asset>
  <worldbody>
    <light directional="true" pos="0 0 2" dir="0.2 0.3 -1"/>
    <geom name="floor" type="plane" size="0 0 0.1" material="tiles" rgba="1 1 1 1" conaffinity="1"/>
  </worldbody>
</mujoco>
