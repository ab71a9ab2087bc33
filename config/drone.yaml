# A delivery drone whose ONNX policy sets four throttles. Copy this file to start on your own.
name: demo_drone
rate: 50                      # Hz: the policy's rate
model:
  path: drone/drone.xml
rotors:
  at: [front_right, rear_left, front_left, rear_right]
  spin: [-1, -1, 1, 1]
  max_thrust: 12              # N of one rotor, at full throttle and this voltage
  voltage: 16
  lag: 0.03
state:
  - {topic: odom, type: Odometry, rate: 100}
  - {topic: battery, type: BatteryState, rate: 20}
command:
  topic: motors               # throttles from 0 to 1, in the order of rotors.at
  rate: 50
goal: {topic: waypoint, type: PoseStamped}
twin:
  horizon: 0.06
policy:
  path: drone/policy.onnx
  observation:
    - {term: goal_error, clip: 1.5}
    - base_linear_velocity
    - base_angular_velocity
    - projected_gravity
  action_offset: 0.57
  action_scale: 0.2
episodes:
  duration: 5
