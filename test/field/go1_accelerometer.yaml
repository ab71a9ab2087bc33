# A Go1 in PyBullet, whose IMU has an accelerometer.
name: go1
rate: 50
model:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/policy_go1/scene_mjx_feetonly_flat_terrain.xml
joints:
  [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
  RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
base: {site: imu}
state:
  - {topic: joint_states, rate: 100}
  - topic: imu
    type: Imu
    rate: 100
    fields: {base/linear_acceleration: linear_acceleration}
  - {topic: velocity_estimate, type: TwistStamped, rate: 100}
command: {topic: joint_targets, rate: 50}
goal: {topic: cmd_vel, type: Twist}
modes:
  "off": {topic: mode, value: [passive, damping]}
  standing_up: {topic: mode, value: standing_up}
  policy: {topic: mode, value: policy}
twin:
  horizon: 0.02
  ignore: [base/linear_velocity]
policy:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/policy_go1/go1_policy.onnx
  observation:
    [base_linear_velocity, base_angular_velocity, projected_gravity, joint_position, joint_velocity,
    last_action, goal]
  default_pose: [0.1, 0.9, -1.8, -0.1, 0.9, -1.8, 0.1, 0.9, -1.8, -0.1, 0.9, -1.8]
  action_scale: 0.5
