"""Predicting where the real agents will be, by the model and by constant velocity.

Several forecasts run at once, each from another moment. As the step twin gets the real commands,
they get the robot's real path.
"""

from gap_monitor.twin.agents.model_kernels import advance, infer_courses
from gap_monitor.twin.agents.scene import KIND, MAX_UNSEEN, NUMBER, UNSEEN, VX, YAW, X
from gap_monitor.utils.jit import Floats, kernel

#: The columns of an error: the agent's kind, then x and y of the model's error and of the other.
ERROR_KIND, MODEL_ERROR, STRAIGHT_ERROR, ERROR_SIZE = 0, 1, 3, 5


@kernel(
    "i8(f8[:, ::1], f8[::1], f8, f8[::1], f8, f8[:, :, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1])"
)
def follow_forecasts(
    real: Floats,
    robot: Floats,
    seconds: float,
    model: Floats,
    horizon: float,
    forecasts: Floats,
    starts: Floats,
    ages: Floats,
    errors: Floats,
) -> int:
    """Take in a scene. Returns how many rows of ``errors`` it has filled, in m at the horizon.

    ``forecasts`` (n, rows, AGENT_SIZE) has the simulated agents, and ``starts`` (n, rows, 4) their
    first positions and velocities. ``ages`` (n,) is in s, and negative before a forecast starts.
    """
    count = 0
    for index in range(len(forecasts)):
        agents = forecasts[index]
        if not seconds:
            ages[index], agents[:, NUMBER] = -horizon * index / len(ages) - 1e-9, 0
        is_waiting = ages[index] < 0
        ages[index] += seconds
        if not is_waiting:
            advance(agents[: len(real)], robot, model, seconds)
            agents[len(real) :, NUMBER] = 0
            for row, agent in enumerate(real):
                is_same = agent[NUMBER] == agents[row, NUMBER]
                agents[row, UNSEEN] = max(agents[row, UNSEEN], agent[UNSEEN] if is_same else 1e9)
        late = ages[index] - horizon
        if late > -seconds / 2 and not is_waiting:
            for row, agent in enumerate(real):
                if agents[row, NUMBER] and agents[row, UNSEEN] <= MAX_UNSEEN:
                    errors[count, ERROR_KIND] = agent[KIND]
                    for axis in range(2):
                        truth = agent[X + axis] - late * agent[VX + axis]
                        simulated = agents[row, X + axis] - late * agents[row, VX + axis]
                        straight = (
                            starts[index, row, X + axis] + horizon * starts[index, row, VX + axis]
                        )
                        errors[count, MODEL_ERROR + axis] = truth - simulated
                        errors[count, STRAIGHT_ERROR + axis] = truth - straight
                    count += 1
        elif not (is_waiting and ages[index] > -1e-6):
            continue
        ages[index], agents[:, NUMBER] = 0.0, 0
        agents[: len(real)], starts[index, : len(real)] = real, real[:, :YAW]
        infer_courses(agents[: len(real)], robot, model)
    return count
