# A forklift under a classical controller. Copy this file to start on your own wheeled base;
# without a mast or an arm, it needs no model at all.
name: demo_forklift
rate: 25
drive:                        # the dimensions, and the limits that its driver applies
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
model:
  path: forklift/mast.xml
joints: [lift]
load: {body: forks, max_mass: 800}    # anything from empty to this is normal work
state:
  - {topic: joint_states, rate: 50}
  - {topic: odom, type: Odometry, rate: 50}
command:
  - {topic: cmd_vel, type: Twist, rate: 25, expires: 0.5}
  - {topic: lift_controller/commands, rate: 25}
twin:
  horizon: 0.2
  timestep: 0.005
  command_delay: 0.012        # over its CAN bus
perception:
  scene: forklift/warehouse.xml
  range: {topic: scan, mount: {position: [-0.6, 0, 0.3]}}
  mask: {body: forks, low: [-0.1, -0.5, -0.1], high: [1.25, 0.5, 1.3]}    # its load
  camera: camera/image
episodes:
  duration: 5
