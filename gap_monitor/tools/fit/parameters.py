# TEMPORARY {
from gap_monitor.twin.parameters import adjusting, bodies, parameter, registry

NO_LAG = adjusting.NO_LAG
OF_BODY = bodies.BODY_QUANTITIES
Parameter = parameter.Parameter
adjustable = adjusting.adjustable_robot
changed = parameter.with_values
commanded = adjusting.commanded_joints
ground_friction = bodies.ground_friction
parameters_of = registry.fit_parameters
# }
