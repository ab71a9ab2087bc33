<!-- The demo quadruped as the simulator knows it. The stand-in departs from this on purpose. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" damping="0.1" armature="0.01" frictionloss="0.2"/>
    <geom contype="0" conaffinity="0" friction="0.9"/>
    <position kp="60" kv="1.5" forcerange="-25 25"/>
    <default class="thigh"><geom type="capsule" fromto="0 0 0 0 0 -0.2" size="0.02" mass="0.7"/></default>
    <default class="calf"><geom type="capsule" fromto="0 0 0 0 0 -0.2" size="0.012" mass="0.15"/></default>
    <default class="foot"><geom type="sphere" pos="0 0 -0.2" size="0.02" mass="0.05" contype="1"/></default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 0.1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.3">
      <freejoint/>
      <geom type="box" size="0.19 0.08 0.05" mass="6" contype="1"/>
      <body name="front_left_mount" pos="0.19 0.12 0">
        <joint name="front_left_roll" axis="1 0 0" range="-0.8 0.8"/>
        <geom type="sphere" size="0.04" mass="0.5"/>
        <body name="front_left_thigh">
          <joint name="front_left_hip" range="-0.8 2.6"/>
          <geom class="thigh"/>
          <body name="front_left_calf" pos="0 0 -0.2">
            <joint name="front_left_knee" range="-2.7 -0.5"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_mount" pos="0.19 -0.12 0">
        <joint name="front_right_roll" axis="1 0 0" range="-0.8 0.8"/>
        <geom type="sphere" size="0.04" mass="0.5"/>
        <body name="front_right_thigh">
          <joint name="front_right_hip" range="-0.8 2.6"/>
          <geom class="thigh"/>
          <body name="front_right_calf" pos="0 0 -0.2">
            <joint name="front_right_knee" range="-2.7 -0.5"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_left_mount" pos="-0.19 0.12 0">
        <joint name="rear_left_roll" axis="1 0 0" range="-0.8 0.8"/>
        <geom type="sphere" size="0.04" mass="0.5"/>
        <body name="rear_left_thigh">
          <joint name="rear_left_hip" range="-0.8 2.6"/>
          <geom class="thigh"/>
          <body name="rear_left_calf" pos="0 0 -0.2">
            <joint name="rear_left_knee" range="-2.7 -0.5"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_right_mount" pos="-0.19 -0.12 0">
        <joint name="rear_right_roll" axis="1 0 0" range="-0.8 0.8"/>
        <geom type="sphere" size="0.04" mass="0.5"/>
        <body name="rear_right_thigh">
          <joint name="rear_right_hip" range="-0.8 2.6"/>
          <geom class="thigh"/>
          <body name="rear_right_calf" pos="0 0 -0.2">
            <joint name="rear_right_knee" range="-2.7 -0.5"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="front_left_roll" joint="front_left_roll"/>
    <position name="front_left_hip" joint="front_left_hip"/>
    <position name="front_left_knee" joint="front_left_knee"/>
    <position name="front_right_roll" joint="front_right_roll"/>
    <position name="front_right_hip" joint="front_right_hip"/>
    <position name="front_right_knee" joint="front_right_knee"/>
    <position name="rear_left_roll" joint="rear_left_roll"/>
    <position name="rear_left_hip" joint="rear_left_hip"/>
    <position name="rear_left_knee" joint="rear_left_knee"/>
    <position name="rear_right_roll" joint="rear_right_roll"/>
    <position name="rear_right_hip" joint="rear_right_hip"/>
    <position name="rear_right_knee" joint="rear_right_knee"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0 0.298 1 0 0 0 0 0.8 -1.6 0 0.8 -1.6 0 0.8 -1.6 0 0.8 -1.6"
         ctrl="0 0.8 -1.6 0 0.8 -1.6 0 0.8 -1.6 0 0.8 -1.6"/>
  </keyframe>
</mujoco>
