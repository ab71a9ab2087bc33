# A Neato: wheel odometry at about 5 Hz, and a driver that holds cmd_vel until the next.
rate: 5
drive:
  type: differential
  track: 0.248
  max_wheel_speed: 0.3
  odometry_differenced: true
state: {topic: odom, type: Odometry, rate: 5}
command: {topic: cmd_vel, type: Twist}
twin:
  horizon: 0.2
perception:
  range: scan
