<!-- The DFKI double pendulum, design C.1, from the parameters that its makers identified
     (github.com/dfki-ric-underactuated-lab/double_pendulum, model_1.0, BSD 3-Clause). Nothing is fitted.
     They give inertia about the joint axis; here it is about the centre of mass, I - m r^2.
     Armature is gear ratio^2 * rotor inertia. -->
<mujoco model="double_pendulum">
  <option timestep="0.002"/>
  <default>
    <joint axis="0 1 0" damping="0.001" armature="0.00226339"/>
    <motor ctrlrange="-10 10"/>
  </default>
  <worldbody>
    <body name="upper">
      <joint name="shoulder" frictionloss="0.16"/>
      <inertial pos="0 0 -0.2" mass="0.52346023" diaginertia="0.01094879 0.01094879 0.0001"/>
      <body name="lower" pos="0 0 -0.2">
        <joint name="elbow" frictionloss="0.12"/>
        <inertial pos="0 0 -0.25569305" mass="0.62556772" diaginertia="0.00997093 0.00997093 0.0001"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder"/>
    <motor joint="elbow"/>
  </actuator>
</mujoco>
