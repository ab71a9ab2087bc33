# An arm that picks up a part under a camera policy, with a force-torque sensor and two pads.
# Copy this file to start on your own arm that sees and feels.
name: demo_picker
rate: 50
model:
  path: picker/picker.xml     # it has the camera, and a site for each sensor
grippers: [left_slide, right_slide]
state:
  - {topic: joint_states, rate: 100}
  - {topic: wrench, type: WrenchStamped, site: wrist_sensor}
  - topic: pads
    type: Float64MultiArray
    fields: {left_pad/normal_force: 'data[0]', right_pad/normal_force: 'data[1]'}
  - {topic: part/pose, type: PoseStamped, body: part}
command: {topic: commands, rate: 50}
modes:
  picking: {topic: mode}
  placing: {topic: mode, checks: [stream, twin, perception]}    # a script puts the part back
twin:
  horizon: 0.04
policy:
  path: picker/policy.onnx
  observation: [joint_position]
  images: {observation.images.front: camera/image_raw}
  action_steps: 5             # of each chunk of ten
  smoothing: 0.8
perception:
  camera: {topic: camera/image_raw, model_camera: front}
episodes:
  duration: 3
  success: part/position_z > 0.1
