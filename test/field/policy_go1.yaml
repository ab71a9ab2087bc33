# MuJoCo Playground's Go1 under its joystick policy. The step twin gets encoders and the IMU only.
rate: 50
model:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/policy_go1/scene_mjx_feetonly_flat_terrain.xml
base:
  site: imu
state:
  - {topic: joint_states, rate: 50}
  - {topic: imu, type: Imu, rate: 50}
  - {topic: velocity_estimate, type: TwistStamped, rate: 50}
command: {topic: joint_targets, rate: 50}
goal: {topic: cmd_vel, type: Twist}
twin:
  horizon: 0.02
  ignore: [base/linear_velocity]
policy:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/policy_go1/go1_policy.onnx
  observation:
    - base_linear_velocity
    - base_angular_velocity
    - projected_gravity
    - joint_position
    - joint_velocity
    - last_action
    - goal
  default_pose: [0.1, 0.9, -1.8, -0.1, 0.9, -1.8, 0.1, 0.9, -1.8, -0.1, 0.9, -1.8]
  action_scale: 0.5
csv:
  state:
    '{joint}/position': 'q_{joint}'
    '{joint}/velocity': 'dq_{joint}'
    base/orientation: 'quat_{axis}'
    base/angular_velocity: 'gyro_{axis}'
    base/linear_velocity: 'linvel_{axis}'
  command:
    '{joint}/position': 'target_{joint}'
  goal:
    base/linear_velocity_x: goal_vx
    base/linear_velocity_y: goal_vy
    base/angular_velocity_z: goal_wz
