"""Running ``retrain``: from a fit's folder to a new policy that has passed the gate, or none."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

import onnx
from tqdm import tqdm

from gap_monitor.episodes.provenance import provenance
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit import workload
from gap_monitor.tools.fit.identity import load_fit
from gap_monitor.tools.retrain.candidate import load_network
from gap_monitor.tools.retrain.cases import case_ticks
from gap_monitor.tools.retrain.checkpoint import Checkpoint
from gap_monitor.tools.retrain.experience import EPISODES_PER_ROUND
from gap_monitor.tools.retrain.folder import claim_folder, write_folder
from gap_monitor.tools.retrain.gate import run_gate
from gap_monitor.tools.retrain.layers import read_model
from gap_monitor.tools.retrain.methods import default_method
from gap_monitor.tools.retrain.options import Method, RetrainOptions
from gap_monitor.tools.retrain.problem import SURVEYED_CASES, Problem
from gap_monitor.tools.retrain.result import RetrainResult
from gap_monitor.tools.retrain.reward import UserReward
from gap_monitor.tools.retrain.twins import FittedTwins
from gap_monitor.twin.calibration import RANGES_FILE
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import digest
from gap_monitor.utils.user_code import load_function, not_allowed
from gap_monitor.version import __version__

#: The most cases to train on. A short training has one for each of its rounds.
MAX_CASES = 192
#: Below this ``Problem.shortfall`` there is nothing to gain: what training would win in the twin
#: is less than the twin's own error may take back.
MIN_SHORTFALL = 0.05


def retrain(
    setup: Setup,
    fit_path: Path,
    folder: Path,
    options: RetrainOptions,
    *,
    allow_code: bool,
    jobs: int,
    say: Callable[[str], None],
) -> RetrainResult:
    """Train, gate and write ``folder``. Raises ``InputError``, before any training if it can."""
    fit_folder = fit_path if fit_path.is_dir() else fit_path.parent
    ranges_path, goals_path = fit_folder / RANGES_FILE, fit_folder / workload.FILE
    output = claim_folder(folder, setup.files())
    if setup.config.policy and setup.config.policy.images:
        raise InputError("retrain cannot train a camera policy; give fit's ranges to your trainer")
    if not (setup.policy and setup.policy.settings.path):
        raise InputError("retrain starts from an ONNX policy, and the config has no policy.path")
    if setup.policy.sees_agents:
        raise InputError("retrain's twin has no agents to avoid; give fit's ranges to your trainer")
    if not find_spec("stable_baselines3"):
        raise InputError('retrain needs Stable-Baselines3: pip install ".[retrain]" in the clone')
    config, old_network = setup.config, setup.policy.network
    old_model = read_model(setup.policy.settings.path)
    method = options.method or default_method(old_model, old_network.output)
    options = replace(options, method=method)
    setup.check_code()
    user_reward, reward_hash = _user_reward(setup, allow_code=allow_code)
    fit = load_fit(fit_path, setup)
    twins = FittedTwins(setup, fit, ranges_path)
    goals = workload.load_workload(goals_path, setup.robot.layout)

    file_hashes = [
        hashlib.sha256(path.read_bytes()).hexdigest() for path in (ranges_path, goals_path)
    ]
    config_hash = provenance(config, setup.robot, setup.policy, setup.task).config_hash
    depends_on = [__version__, config_hash, fit.hash, file_hashes, reward_hash, asdict(options)]
    checkpoint = Checkpoint(folder, digest(depends_on))

    say("Running the old policy on the model as trained, and on the fitted unit ...")
    rounds = math.ceil(options.steps / (EPISODES_PER_ROUND * case_ticks(config.rate)))
    problem = Problem(
        setup,
        twins,
        goals,
        user_reward=user_reward,
        case_count=min(max(rounds, SURVEYED_CASES), MAX_CASES),
        seed=options.seed,
        jobs=jobs,
    )
    result = RetrainResult(
        unit=config.name,
        options=options,
        fit_hash=fit.hash,
        old_policy_hash=old_network.hash,
        shortfall=problem.shortfall(),
    )
    model = None
    if user_reward or result.shortfall >= MIN_SHORTFALL:
        if checkpoint.rounds:
            say(f"Going on from round {checkpoint.rounds} of {rounds}.")
        model = _train_with_progress(problem, old_model, method, rounds, checkpoint)
        say("Running the old and the new policy through the gate ...")
        network = load_network(model, old_network.output)
        result = replace(result, gate=run_gate(problem, network), new_policy_hash=network.hash)
    write_folder(output, result, model)
    checkpoint.delete()
    return result


def _user_reward(setup: Setup, *, allow_code: bool) -> tuple[UserReward | None, str]:
    """The config's reward if it has one, and the hash of its code."""
    target = setup.config.retrain.reward
    if not target:
        return None, ""
    if not allow_code:
        raise not_allowed("retrain.reward", target)
    function, code_hash = load_function("retrain.reward", target)
    return UserReward(function, setup.task.names, setup.config.rate), code_hash


def _train_with_progress(
    problem: Problem,
    old_model: onnx.ModelProto,
    method: Method,
    rounds: int,
    checkpoint: Checkpoint,
) -> onnx.ModelProto:
    from gap_monitor.tools.retrain.training import train  # It loads PyTorch.

    with tqdm(
        desc="training", initial=checkpoint.rounds, total=rounds, unit="round", mininterval=2
    ) as bar:

        def show(reward: float) -> None:
            bar.set_postfix_str(f"reward {reward:.2f}", refresh=False)
            bar.update()

        return train(problem, old_model, method, rounds, checkpoint, show)
