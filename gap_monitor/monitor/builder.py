"""Putting a monitor together. A new check is added to the list in ``build_checks``."""

from collections.abc import Iterator

from gap_monitor.checks.base import Check
from gap_monitor.checks.dynamics.baseline import MIN_SECONDS
from gap_monitor.checks.dynamics.baseline_unit import BaselineUnitCheck
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.checks.dynamics.learner import BaselineLearner
from gap_monitor.checks.forces.checks import force_checks
from gap_monitor.checks.jobs import Executor, InlineExecutor
from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.checks.perception.watch import SensorBaselines, SensorWatch
from gap_monitor.checks.policy.cadence import Cadence
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.checks.policy.comparison import PolicyComparison
from gap_monitor.checks.policy.gain_order import GainOrderCheck
from gap_monitor.checks.streams.base_motion import BaseMotionCheck
from gap_monitor.checks.streams.interleaving import InterleavingCheck
from gap_monitor.checks.streams.joints import JointCheck
from gap_monitor.checks.streams.leaps import LeapCheck
from gap_monitor.checks.streams.odometry import OdometryCheck
from gap_monitor.checks.streams.stamps import StampCheck
from gap_monitor.checks.streams.topics import TopicCheck
from gap_monitor.checks.vitals.fall import FallCheck
from gap_monitor.checks.vitals.grippers import GripperCheck, gripper_joints
from gap_monitor.checks.vitals.late_following import LateFollowingCheck
from gap_monitor.checks.vitals.readings import ReadingsCheck
from gap_monitor.checks.vitals.servos import PositionServos
from gap_monitor.checks.vitals.speeds import SpeedsCheck, speed_axes
from gap_monitor.checks.vitals.spikes import SpikeCheck
from gap_monitor.checks.vitals.thrust import ThrustCheck
from gap_monitor.checks.vitals.tracking import TrackingCheck
from gap_monitor.episodes.check import ShadowTwinCheck
from gap_monitor.episodes.pairing import EpisodePairing
from gap_monitor.episodes.provenance import provenance
from gap_monitor.episodes.tracker import EpisodeTracker
from gap_monitor.monitor.alerting import Alerting
from gap_monitor.monitor.background import Background
from gap_monitor.monitor.buffers import SignalBuffers
from gap_monitor.monitor.gate import InputGate
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.monitor.prediction import PredictionStage
from gap_monitor.monitor.setup import Setup


def build_checks(
    setup: Setup,
    comparison: PolicyComparison | None,
    episodes: EpisodeTracker,
    perception: PerceptionCheck,
) -> list[Check]:
    """Every check, in running order. Alerts raised on the same tick get ids in that order."""
    config, robot, layout = setup.config, setup.robot, setup.robot.layout
    is_wheeled = robot.drive is not None
    return [
        StampCheck(config.sources),
        *([InterleavingCheck(config, layout)] if config.command else []),
        TopicCheck(config),
        GainOrderCheck(robot),
        JointCheck(layout),
        LeapCheck(layout),
        BaseMotionCheck(robot),
        *([OdometryCheck(layout)] if is_wheeled else []),
        *_vital_checks(setup),
        *force_checks(config, robot, setup.baseline),
        DynamicsCheck(config, robot, setup.baseline),
        BaselineUnitCheck(config.name, setup.other_unit),
        PolicyCheck(Cadence(config, layout) if config.policy else None, comparison),
        ShadowTwinCheck(episodes, has_commands=bool(config.command)),
        perception,
        *_agent_checks(setup),
    ]


def _agent_checks(setup: Setup) -> Iterator[Check]:
    config, agents = setup.config, setup.config.agents
    if agents and agents.topics:
        from gap_monitor.checks.agents.behavior import BehaviorCheck

        yield BehaviorCheck(config, setup.behavior, is_final=not setup.is_resumed)
    if agents and agents.peers:
        from gap_monitor.checks.agents.swarm import SwarmCheck

        # The worker loads the policy anew, and runs no user's code.
        is_loadable = setup.policy and setup.policy.settings.path
        yield SwarmCheck(
            config, setup.robot, setup.policy.hash if setup.policy and is_loadable else ""
        )


def _vital_checks(setup: Setup) -> Iterator[Check]:
    """The checks that need no baseline, as far as the robot has the parts that they judge."""
    config, robot = setup.config, setup.robot
    yield ReadingsCheck(robot, config.state[0].topic)
    yield SpikeCheck(robot)
    if grippers := gripper_joints(robot):
        yield GripperCheck(robot, grippers)
    if robot.base or robot.drive:
        yield FallCheck(robot, setup.task.rules["fall"])
    if (servos := PositionServos(robot)).joints:
        yield LateFollowingCheck(servos)  # The two share one alert, and the first names it.
        yield TrackingCheck(robot, servos)
    if axes := speed_axes(robot, is_steered=bool(config.drive and config.drive.is_steered)):
        yield SpeedsCheck(robot, axes)
    if robot.actuation.rotors:
        yield ThrustCheck(robot)


def build_monitor(
    setup: Setup,
    *,
    executor: Executor | None,
    sensor_watch: SensorWatch | None,
    learner: BaselineLearner | None = None,
    is_live: bool = False,
) -> Monitor:
    """Assemble a monitor from a loaded setup.

    ``executor`` runs the background jobs; see ``Background`` for what None means. The default
    ``learner`` depends on whether ``setup`` has a baseline, and on where that came from.

    Raises ``InputError`` if the config names code that was not allowed, or an unknown cause.
    """
    setup.check_code()
    config, robot, layout = setup.config, setup.robot, setup.robot.layout
    comparison = PolicyComparison(config, layout, setup.policy) if setup.policy else None
    origin = provenance(config, robot, setup.named_policy, setup.task)
    episodes = EpisodeTracker(
        setup.task,
        EpisodePairing(config, robot, comparison, setup.task, origin.policy_hash),
        origin,
    )
    sensor_baselines = SensorBaselines.stored(setup.sensor_baselines, is_resumed=setup.is_resumed)
    perception = PerceptionCheck(config.perception, sensor_watch, sensor_baselines, is_live=is_live)
    background = Background(
        config,
        robot,
        executor=executor,
        learner=learner or _default_learner(setup),
        sensor_watch=sensor_watch,
    )
    return Monitor(
        config,
        robot,
        gate=InputGate(config, layout),
        buffers=SignalBuffers(config, layout, robot.command_delay),
        predictor=PredictionStage(config, robot),
        checks=build_checks(setup, comparison, episodes, perception),
        alerting=Alerting(config),
        background=background,
        episodes=episodes,
    )


def offline_monitor(setup: Setup, learner: BaselineLearner | None = None) -> Monitor:
    """A monitor for logs and Python loops, which does all its slow work within ``step``."""
    executor = InlineExecutor(setup.config, setup.robot)
    return build_monitor(setup, executor=executor, sensor_watch=setup.watcher(), learner=learner)


def _default_learner(setup: Setup) -> BaselineLearner:
    """A baseline that the user gave is final; one that the node learned before may be improved."""
    config, robot, baseline = setup.config, setup.robot, setup.baseline
    if not baseline:
        return BaselineLearner.beyond(config, robot)
    if baseline.is_provisional:
        return BaselineLearner.beyond(config, robot, MIN_SECONDS / 2)
    if setup.is_resumed:
        return BaselineLearner.beyond(
            config, robot, baseline.seconds_moving * (not baseline.is_of_rest)
        )
    return BaselineLearner(None)
