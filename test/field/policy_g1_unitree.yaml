# Unitree's G1 as it is deployed: lowstate, lowcmd and the gamepad, with the contract of deploy.yaml.
model:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/policy_g1_unitree/g1.xml
state:
  topic: lowstate
  type: unitree_hg/msg/LowState
  joints: &motors
    [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
     left_ankle_pitch_joint, left_ankle_roll_joint,
     right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint, right_knee_joint,
     right_ankle_pitch_joint, right_ankle_roll_joint,
     waist_yaw_joint, waist_roll_joint, waist_pitch_joint,
     left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
     left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
     right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
     right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
command: {topic: lowcmd, type: unitree_hg/msg/LowCmd, joints: *motors}
goal: {topic: lowstate, type: unitree_hg/msg/LowState}
actuators:                    # training adds these in code; neither file has them
  effort_limit: [88, 139, 88, 139, 50, 50, 88, 139, 88, 139, 50, 50, 88, 50, 50,
                 25, 25, 25, 25, 25, 5, 5, 25, 25, 25, 25, 25, 5, 5]
  armature: [0.01018, 0.0251, 0.01018, 0.0251, 0.00722, 0.00722,      # stiffness / (20 pi)^2
             0.01018, 0.0251, 0.01018, 0.0251, 0.00722, 0.00722, 0.01018, 0.00722, 0.00722,
             0.00362, 0.00362, 0.00362, 0.00362, 0.00362, 0.00426, 0.00426,
             0.00362, 0.00362, 0.00362, 0.00362, 0.00362, 0.00426, 0.00426]
twin:
  horizon: 0.02
policy:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/policy_g1_unitree/policy.onnx
  contract: ${GAP_MONITOR_DATA:-../../../shared/data}/policy_g1_unitree/deploy.yaml
  decimation: 4
