<!-- An arm with a force-torque sensor at its wrist, and a tactile pad on each finger. -->
<mujoco model="picker">
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <joint axis="0 1 0" damping="0.3" armature="0.03" frictionloss="0.1"/>
    <geom type="capsule" contype="0" conaffinity="0" rgba="0.3 0.35 0.45 1"/>
    <default class="finger">
      <joint type="slide" range="0 0.045" damping="2" armature="0" frictionloss="0.2"/>
      <geom type="box" size="0.012 0.004 0.012" mass="0.1" contype="1"/>
    </default>
  </default>
  <worldbody>
    <geom name="table" type="plane" size="1 1 0.1" contype="1" rgba="0.7 0.7 0.6 1"/>
    <light directional="true" dir="-0.3 0.2 -1" diffuse="0.5 0.5 0.5" specular="0 0 0" castshadow="false"/>
    <camera name="front" pos="0.85 0 0.45" xyaxes="0 1 0 -0.6 0 0.8" resolution="128 96"/>
    <body name="mount">
      <geom type="sphere" size="0.03" mass="1"/>
      <body name="turret" pos="0 0 0.1">
        <joint name="waist" axis="0 0 1" range="-2.8 2.8"/>
        <geom fromto="0 0 -0.05 0 0 0.1" size="0.05" mass="1.2"/>
        <body name="upper_arm" pos="0 0 0.1">
          <joint name="shoulder" range="-2 1.2"/>
          <geom fromto="0 0 0 0.3 0 0" size="0.03" mass="1.0"/>
          <body name="forearm" pos="0.3 0 0">
            <joint name="elbow" range="-0.5 2.6"/>
            <geom fromto="0 0 0 0.25 0 0" size="0.025" mass="0.6"/>
            <body name="wrist_link" pos="0.25 0 0">
              <joint name="wrist" range="-2 2" damping="0.05" frictionloss="0.02"/>
              <geom type="sphere" size="0.02" mass="0.1"/>
              <body name="flange" pos="0.02 0 0">
                <site name="wrist_sensor"/>
                <geom type="sphere" size="0.02" mass="0.05"/>
                <body name="hand">
                  <geom fromto="0.01 0 0 0.05 0 0" size="0.02" mass="0.2"/>
                  <body name="left_finger" pos="0.1 0.004 0" childclass="finger">
                    <joint name="left_slide" axis="0 1 0"/>
                    <geom/>
                    <site name="left_pad" pos="0 -0.004 0" xyaxes="1 0 0 0 0 1"/>
                  </body>
                  <body name="right_finger" pos="0.1 -0.004 0" childclass="finger">
                    <joint name="right_slide" axis="0 -1 0"/>
                    <geom/>
                    <site name="right_pad" pos="0 0.004 0" xyaxes="1 0 0 0 0 -1"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="part" pos="0.38 0 0.025">
      <freejoint/>
      <geom type="box" size="0.025 0.02 0.025" mass="0.15" conaffinity="1" rgba="0.8 0.15 0.1 1"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="waist" kp="150" kv="8" forcerange="-30 30"/>
    <position joint="shoulder" kp="300" kv="12" forcerange="-40 40"/>
    <position joint="elbow" kp="200" kv="6" forcerange="-30 30"/>
    <position joint="wrist" kp="40" kv="1.5" forcerange="-8 8"/>
    <position joint="left_slide" kp="1000" kv="15" forcerange="-30 30"/>
    <position joint="right_slide" kp="1000" kv="15" forcerange="-30 30"/>
  </actuator>
  <keyframe>
    <key qpos="0 -0.7 1.4 0.8 0.04 0.04 0.38 0 0.025 1 0 0 0" ctrl="0 -0.7 1.4 0.8 0.04 0.04"/>
  </keyframe>
</mujoco>
