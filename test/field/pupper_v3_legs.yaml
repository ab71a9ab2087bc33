# Pupper v3 on a stand: each row is the one joint that moves, and the others are held at zero.
rate: 100
model:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/pupper_v3_legs/model/pupper_v3_complete.position.fixed_base.xml
state: {topic: joint_states, rate: 250, partial: true}
command: {topic: joint_commands, type: JointState, rate: 250}
actuators: {kp: 5, kd: 0.25}
twin:
  horizon: 0.05
  timestep: 0.0005            # the links are so light that damping acts within 10 ms
csv:
  time: time_since_fade_in (s)
  even_rows: true             # the stamps jitter by 2 ms; the samples do not
  joint: motor_idx
  state:
    '{joint}/position': motor_position (rad)
    '{joint}/velocity': motor_velocity (rad/s)
  command:
    '{joint}/position': command (rad)
