# Ten reaches of the demo arm, each from its home pose. Editing a case changes the panel's hash.
cases:
  - id: tucked
    goal: {waist/position: 0.20, shoulder/position: -1.73, elbow/position: 1.55, wrist/position: 1.75}
  - id: near_low
    goal: {waist/position: -0.50, shoulder/position: -0.89, elbow/position: 2.09, wrist/position: 0.37}
  - id: near_high
    goal: {waist/position: 0.60, shoulder/position: -1.53, elbow/position: 1.69, wrist/position: 1.41}
  - id: left
    goal: {waist/position: 1.10, shoulder/position: -1.09, elbow/position: 1.72, wrist/position: 0.94}
  - id: right
    goal: {waist/position: -1.10, shoulder/position: -1.09, elbow/position: 1.72, wrist/position: 0.94}
  - id: shelf
    goal: {waist/position: 0.30, shoulder/position: -1.12, elbow/position: 1.08, wrist/position: 1.61}
  - id: table
    goal: {waist/position: -0.30, shoulder/position: -0.72, elbow/position: 1.52, wrist/position: 0.78}
  - id: far_left
    goal: {waist/position: 0.80, shoulder/position: -0.61, elbow/position: 1.07, wrist/position: 1.11}
  - id: far_right
    goal: {waist/position: -0.80, shoulder/position: -0.59, elbow/position: 0.86, wrist/position: 1.30}
  - id: full_reach
    goal: {waist/position: 0.00, shoulder/position: -0.36, elbow/position: 0.45, wrist/position: 1.47}
spread: {waist/position: 0.05, shoulder/position: 0.05, elbow/position: 0.05}
noise: {"*/velocity": 0.01}
