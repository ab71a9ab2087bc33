# An SO-101 arm: a folder with one CSV file of targets and one of state, with lists in their cells.
rate: 50
model:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/so101_arm/model/so101_new_calib.xml
# The jaw is logged as a share of a travel that is not stated, and is left out.
joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll]
state: {topic: joint_states, rate: 50}
command: {topic: arm_controller/commands, rate: 50}
twin:
  horizon: 0.06
csv:
  time: timestamp
  time_unit: us
  state:                      # the torques have no sign, so are of no use
    '{joint}/position': {file: state_motor.csv, column: 'positions[{index}]'}
    '{joint}/velocity': {file: state_motor.csv, column: 'velocities[{index}]'}
  command:
    '{joint}/position': {file: control.csv, column: 'positions[{index}]'}
