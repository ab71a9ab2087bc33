<!-- The demo arm as the simulator knows it. The stand-in robot departs from this on purpose. -->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <joint axis="0 1 0" damping="0.3" armature="0.02" frictionloss="0.1"/>
    <geom type="capsule" contype="0" conaffinity="0"/>
    <default class="finger">
      <joint type="slide" range="0 0.045" damping="10" armature="0.2" frictionloss="0.2"/>
      <geom type="sphere" size="0.006" mass="0.01" contype="1" friction="1.2"/>
    </default>
  </default>
  <worldbody>
    <geom name="table" type="plane" size="1 1 0.1" contype="1"/>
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
            <geom fromto="0 0 0 0.06 0 0" size="0.02" mass="0.25"/>
            <body name="left_finger" pos="0.12 0.006 0" childclass="finger">
              <joint name="gripper" axis="0 1 0"/>
              <geom pos="0 0 0.01"/>
              <geom pos="0 0 -0.01"/>
            </body>
            <body name="right_finger" pos="0.12 -0.006 0" childclass="finger">
              <joint name="gripper_mimic" axis="0 -1 0"/>
              <geom pos="0 0 0.01"/>
              <geom pos="0 0 -0.01"/>
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="part" pos="0.38 0 0.025">
      <freejoint/>
      <geom type="box" size="0.025 0.02 0.025" mass="0.15" conaffinity="1"/>
    </body>
  </worldbody>
  <equality>
    <joint joint1="gripper_mimic" joint2="gripper" solref="0.008 1"/>
  </equality>
  <actuator>
    <position name="waist" joint="waist" kp="40" kv="3" forcerange="-15 15"/>
    <position name="shoulder" joint="shoulder" kp="60" kv="4" forcerange="-25 25"/>
    <position name="elbow" joint="elbow" kp="40" kv="2" forcerange="-15 15"/>
    <position name="wrist" joint="wrist" kp="10" kv="0.4" forcerange="-4 4"/>
    <position name="gripper" joint="gripper" kp="1500" kv="20" forcerange="-30 30"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 -0.7 1.4 0.8 0.04 0.04 0.38 0 0.025 1 0 0 0" ctrl="0 -0.7 1.4 0.8 0.04"/>
  </keyframe>
</mujoco>
