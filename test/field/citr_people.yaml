# Pedestrians around a golf cart that is driven by hand, filmed from above. A run is a folder.
rate: 10
drive: {type: ackermann, wheelbase: 1.7}
state: {topic: odom, type: Odometry}
agents:
  topics: {topic: people, type: PoseArray}
  table: {file: people.csv, id: id, kind: label, position: [x_est, y_est]}
  footprint: {length: 2.4, width: 1.2}
csv:
  time: frame
  frame_rate: 29.97
  state:
    base/position_x: {file: vehicle.csv, column: x_est}
    base/position_y: {file: vehicle.csv, column: y_est}
    base/orientation_z: {file: vehicle.csv, column: psi_est}
