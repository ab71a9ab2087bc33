# An arm that picks and places a part, under an ONNX policy. Copy this file to start on your own arm.
name: demo_arm
rate: 50                      # Hz: the policy's rate
model:
  path: arm/arm.xml           # gains and effort limits come from its actuators
joints: [waist, shoulder, elbow, wrist, gripper]
grippers: [gripper]           # a grasp is normal work
state:                        # the wrist has a driver of its own
  - {topic: joint_states, joints: [waist, shoulder, elbow], rate: 200}
  - {topic: wrist/joint_states, joints: [wrist, gripper], rate: 200}
  - {topic: part/pose, type: PoseStamped, body: part}    # no camera? Declare a `load` instead
command:
  topic: arm_controller/commands
  type: Float64MultiArray     # target positions, in the order of `joints`
  rate: 50
goal:
  topic: goal                 # a JointState: where the policy should take the arm
twin:
  horizon: 0.06
policy:
  path: arm/policy.onnx
  observation:
    - joint_position
    - {term: joint_velocity, scale: 0.1}
    - goal_error
    - last_action
  default_pose: [0.0, -0.7, 1.4, 0.8, 0.04]
  action_scale: [0.5, 0.5, 0.5, 0.5, 0.02]
episodes:
  duration: 5
