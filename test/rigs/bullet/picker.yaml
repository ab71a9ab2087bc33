name: picker
rate: 50
model: {path: ../../../config/picker/picker.xml}
grippers: [left_slide, right_slide]
state:
  - {topic: joint_states, rate: 100}
  - {topic: wrench, type: WrenchStamped, site: wrist_sensor}
  - topic: left_pad
    type: Float64MultiArray
    fields: {left_pad/taxels: {path: data, grid: {rows: 4, columns: 4, pitch: 0.006}}}
  - topic: right_pad
    type: Float64MultiArray
    fields: {right_pad/taxels: {path: data, grid: {rows: 4, columns: 4, pitch: 0.006}}}
  - {topic: part/pose, type: PoseStamped, body: part}
command: {topic: commands, rate: 50}
twin: {horizon: 0.04}
episodes: {duration: 8}
