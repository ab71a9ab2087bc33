name: reacher
rate: 50
model: {path: ../../../config/picker/picker.xml}
state:
  - {topic: joint_states, rate: 100}
  - {topic: part/pose, type: PoseStamped, body: part}
command: {topic: commands, rate: 50}
policy:
  path: reacher.onnx
  observation: [joint_position]
  images: {observation.images.front: camera/image_raw}
  action_steps: 5
perception:
  camera: {topic: camera/image_raw, model_camera: front}
twin: {horizon: 0.04}
episodes: {duration: 8}
