# A drone in a formation of ten. Copy this file to start on your own swarm.
name: demo_swarm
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
  duration: 6
agents:
  peers:                      # each one's goal is this drone's, plus its offset
    - {name: drone_2, topic: drone_2/odom, offset: [4, 0, 0]}
    - {name: drone_3, topic: drone_3/odom, offset: [8, 0, 0]}
    - {name: drone_4, topic: drone_4/odom, offset: [12, 0, 0]}
    - {name: drone_5, topic: drone_5/odom, offset: [16, 0, 0]}
    - {name: drone_6, topic: drone_6/odom, offset: [0, 4, 0]}
    - {name: drone_7, topic: drone_7/odom, offset: [4, 4, 0]}
    - {name: drone_8, topic: drone_8/odom, offset: [8, 4, 0]}
    - {name: drone_9, topic: drone_9/odom, offset: [12, 4, 0]}
    - {name: drone_10, topic: drone_10/odom, offset: [16, 4, 0]}
