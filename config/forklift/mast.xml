<!-- The demo forklift's mast. Its drive needs no model: the config gives the dimensions. -->
<mujoco model="mast">
  <option timestep="0.005" integrator="implicitfast"/>
  <worldbody>
    <body name="forks" pos="0.3 0 0">
      <joint name="lift" type="slide" axis="0 0 1" range="0 2" damping="800" frictionloss="100"/>
      <geom type="box" pos="0.5 0 0" size="0.55 0.3 0.02" mass="120" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <actuator>
    <position name="lift" joint="lift" kp="400000" kv="30000" forcerange="-20000 20000"/>
  </actuator>
  <keyframe>
    <key name="lowered" qpos="0.05" ctrl="0.05"/>
  </keyframe>
</mujoco>
