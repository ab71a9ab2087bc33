# The DFKI double pendulum: torque commands and encoders at 500 Hz, with no policy.
rate: 100
model:
  path: double_pendulum.xml
state:
  topic: joint_states
  rate: 500
command:
  topic: joint_commands
  type: JointState
  rate: 500
twin:
  horizon: 0.05
detector:
  false_alerts_per_hour: 1    # runs last 10 s: one false alert in 360 runs
csv:
  time: time
  state:
    shoulder/position: pos_meas1
    shoulder/velocity: vel_meas1
    elbow/position: pos_meas2
    elbow/velocity: vel_meas2
  command:
    shoulder/effort: tau_con1
    elbow/effort: tau_con2
