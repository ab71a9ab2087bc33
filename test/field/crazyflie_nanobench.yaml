# A Crazyflie 2.1 under motion capture, with its gyro, its battery and each motor's PWM.
rate: 100
model:
  path: ${GAP_MONITOR_DATA:-../../../shared/data}/crazyflie_nanobench/model/cf2.xml
rotors:
  at: [motor0, motor1, motor2, motor3]
  spin: [-1, 1, -1, 1]
  max_thrust: 0.12096         # 0.280 * 0.027 kg * (4 V)^2
  voltage: 4.0
  lag: 0.05
  torque_ratio: 0.006
state:
  - topic: odom
    type: Odometry
    rate: 100
    fields: {base/linear_velocity: {frame: world}}
  - {topic: battery, type: BatteryState}
command:
  topic: motors
  rate: 100
  fields: {'{joint}': {scale: 1.5259e-5}}     # 1 / 65535
modes:
  flying: {when: base/position_z > 0.3}
  on_the_ground: {checks: []}
twin:
  horizon: 0.05
csv:
  time: t
  state:
    base/position: 'p{axis}'
    base/orientation: 'q{axis}'
    base/linear_velocity: {column: 'v{axis}', frame: world}
    base/angular_velocity: 'imu_gyro_{axis}'
    battery/voltage: pwr_pm_vbat
  command:
    motor0/throttle: {column: motor_motor_m1, scale: 1.5259e-5}
    motor1/throttle: {column: motor_motor_m2, scale: 1.5259e-5}
    motor2/throttle: {column: motor_motor_m3, scale: 1.5259e-5}
    motor3/throttle: {column: motor_motor_m4, scale: 1.5259e-5}
