<!-- The demo arm as the simulator knows it. The stand-in robot departs from this on purpose. -->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" damping="0.3" armature="0.02" frictionloss="0.1"/>
    <geom type="capsule" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="turret" pos="0 0 0.1">
      <joint name="waist" axis="0 0 1" range="-2.8 2.8"/>
      <geom fromto="0 0 -0.05 0 0 0.1" size="0.05" mass="1.2"/>
      <body name="upper_arm" pos="0 0 0.1">
        <joint name="shoulder" range="-2 1.2"/>
        <geom fromto="0 0 0 0.3 0 0" size="0.03" mass="1.0"/>
        <body name="forearm" pos="0.3 0 0">
          <joint name="elbow" range="-0.5 2.6"/>
          <geom fromto="0 0 0 0.25 0 0" size="0.025" mass="0.6"/>
          <body name="hand" pos="0.25 0 0">
            <joint name="wrist" range="-2 2" damping="0.05" armature="0.005" frictionloss="0.02"/>
            <geom fromto="0 0 0 0.1 0 0" size="0.02" mass="0.25"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="waist" kp="40" kv="3" forcerange="-15 15"/>
    <position joint="shoulder" kp="60" kv="4" forcerange="-25 25"/>
    <position joint="elbow" kp="40" kv="2" forcerange="-15 15"/>
    <position joint="wrist" kp="10" kv="0.4" forcerange="-4 4"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 -0.7 1.1 0.3" ctrl="0 -0.7 1.1 0.3"/>
  </keyframe>
</mujoco>
