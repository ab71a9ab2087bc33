# A forklift among people, whose ONNX policy slows for them. Copy this file to start on your own.
name: demo_crowd
rate: 25
drive:
  type: tricycle
  steered: rear
  wheelbase: 1.4
  steering_joint: steering
  max_wheel_speed: 1.8
  max_acceleration: 0.8
  max_deceleration: 1.2
  max_steering_angle: 1.3
  max_steering_rate: 1.5
  lag: 0.08
state:
  - {topic: joint_states, rate: 50}
  - {topic: odom, type: Odometry, rate: 50}
command: {topic: cmd_vel, type: Twist, rate: 25}
goal: {topic: goal, type: PoseStamped}
observation: {topic: observation, type: Float64MultiArray}    # the people as the policy saw them
twin:
  horizon: 0.2
  command_delay: 0.012
policy:
  path: crowd/policy.onnx
  observation:
    - {term: goal_error, signals: [base/position_x, base/position_y]}
    - {term: nearest_agents, count: 3, range: 8}
agents:
  topics: {topic: people, type: PoseArray}
  noise: 0.03
  footprint: {length: 2.6, width: 1.1}
episodes:
  duration: 10
