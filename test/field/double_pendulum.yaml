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
  # Runs last 10 s, so this is one false alert in 60 runs. Two runs cannot support a smaller budget.
  false_alerts_per_hour: 6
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
