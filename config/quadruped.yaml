# A quadruped under an ONNX policy, with encoders and an IMU but no motion capture.
# Copy this file to start on your own legged robot.
name: demo_quadruped
rate: 50                      # Hz: the policy's rate
model:
  path: quadruped/quadruped.xml
state:
  - {topic: joint_states, rate: 200}
  - {topic: imu, type: Imu, rate: 200}
command:
  topic: leg_controller/commands    # target positions, in the model's order
  rate: 50
goal: {topic: cmd_vel, type: Twist}
modes:                        # a String topic names the mode
  standing_up: {topic: mode}  # only the streams are checked
  walking: {topic: mode}
twin:
  horizon: 0.02               # short, since feet land and lift off
policy:
  path: quadruped/policy.onnx
  observation:
    - base_angular_velocity
    - projected_gravity
    - goal
    - {term: gait_phase, period: 0.4}
    - last_action
  default_pose: [0, 0.8, -1.6, 0, 0.8, -1.6, 0, 0.8, -1.6, 0, 0.8, -1.6]
  action_scale: 0.4
episodes:
  duration: 5
