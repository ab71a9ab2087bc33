<!-- The demo drone with its parcel, as the simulator knows it. The config adds the rotors. -->
<mujoco model="drone">
  <option timestep="0.004" integrator="implicitfast"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="frame" pos="0 0 3">
      <freejoint/>
      <geom type="box" size="0.09 0.06 0.03" mass="0.8"/>
      <geom type="capsule" fromto="0.16 0.16 0 -0.16 -0.16 0" size="0.012" mass="0.25"/>
      <geom type="capsule" fromto="0.16 -0.16 0 -0.16 0.16 0" size="0.012" mass="0.25"/>
      <geom name="parcel" type="box" pos="0 0 -0.08" size="0.07 0.07 0.05" mass="0.3"/>
      <site name="front_right" pos="0.16 -0.16 0.02"/>
      <site name="rear_left" pos="-0.16 0.16 0.02"/>
      <site name="front_left" pos="0.16 0.16 0.02"/>
      <site name="rear_right" pos="-0.16 -0.16 0.02"/>
    </body>
  </worldbody>
</mujoco>
