<!-- The demo forklift's hall, as its drawings have it. The stand-in's is a centimetre or two off. -->
<mujoco model="warehouse">
  <default>
    <geom type="box"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <geom name="east_wall" pos="14.1 0 3" size="0.1 13 3"/>
    <geom name="west_wall" pos="-14.1 0 3" size="0.1 13 3"/>
    <geom name="north_wall" pos="0 13.1 3" size="14 0.1 3"/>
    <geom name="south_wall_1" pos="-8 -13.1 3" size="6 0.1 3"/>
    <geom name="south_wall_2" pos="8 -13.1 3" size="6 0.1 3"/>
    <geom name="rack_1" pos="-8 11.2 2" size="0.6 1.8 2"/>
    <geom name="rack_2" pos="-4 11.2 2" size="0.6 1.8 2"/>
    <geom name="rack_3" pos="0 11.2 2" size="0.6 1.8 2"/>
    <geom name="rack_4" pos="4 11.2 2" size="0.6 1.8 2"/>
    <geom name="rack_5" pos="8 11.2 2" size="0.6 1.8 2"/>
    <geom name="rack_6" pos="-11.5 4 2" size="2 0.6 2"/>
    <geom name="rack_7" pos="-11.5 0 2" size="2 0.6 2"/>
    <geom name="rack_8" pos="-11.5 -4 2" size="2 0.6 2"/>
    <geom name="office" pos="11.8 -9.5 1.5" size="2.2 3.5 1.5"/>
    <geom name="conveyor" pos="10.8 3 0.5" size="0.5 3 0.5" euler="0 0 12"/>
    <geom name="stack_1" pos="-5 -10.5 0.8" size="0.6 0.4 0.8" euler="0 0 25"/>
    <geom name="stack_2" pos="4 -10.4 0.8" size="0.6 0.4 0.8" euler="0 0 -10"/>
    <geom name="column_1" pos="7.5 7.5 3" size="0.2 0.2 3"/>
    <geom name="column_2" pos="-7.5 7.5 3" size="0.2 0.2 3"/>
    <geom name="column_3" pos="-7.5 -7.5 3" size="0.2 0.2 3"/>
    <geom name="column_4" pos="7.5 -7.5 3" size="0.2 0.2 3"/>
  </worldbody>
</mujoco>
