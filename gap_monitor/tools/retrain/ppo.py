"""Improving a candidate on a round of episodes, with the PPO of Stable-Baselines3."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy

from gap_monitor.tools.retrain.candidate import Candidate
from gap_monitor.tools.retrain.experience import Experience
from gap_monitor.tools.retrain.torch_graph import TorchGraph
from gap_monitor.utils.jit import Floats

#: The time constants, in s, with which rewards are discounted, and with which generalized advantage
#: estimation hands over to the critic.
DISCOUNT_TIME = 0.7
ADVANTAGE_TIME = 0.2
#: The learning rate falls from the first to the second, in a straight line.
LEARNING_RATES = (6e-4, 3e-5)
#: The first noise of exploration, in units of ``action_unit``. PPO adapts it.
INITIAL_SIGMA = 0.6
EPOCHS = 4
MINIBATCHES = 8
#: An update ends early once the policy has moved this far, as a KL divergence.
TARGET_KL = 0.03
CRITIC_WIDTH = 128


class _ActorAndCritic(torch.nn.Module):
    """What Stable-Baselines3 calls the MLP extractor. It takes features, then situation."""

    def __init__(self, graph: TorchGraph, action_unit: Floats, situation_width: int) -> None:
        super().__init__()
        self.graph = graph
        self.critic = torch.nn.Sequential(
            torch.nn.Linear(situation_width, CRITIC_WIDTH),
            torch.nn.ELU(),
            torch.nn.Linear(CRITIC_WIDTH, CRITIC_WIDTH),
            torch.nn.ELU(),
        )
        self.latent_dim_pi, self.latent_dim_vf = len(action_unit), CRITIC_WIDTH
        self._action_unit = torch.tensor(action_unit, dtype=torch.float32)
        self._situation_width = situation_width

    def forward(self, observations: Any) -> tuple[Any, Any]:
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations: Any) -> Any:
        return self.graph(observations[:, : -self._situation_width]) / self._action_unit

    def forward_critic(self, observations: Any) -> Any:
        return self.critic(observations[:, -self._situation_width :])


class _GraphPolicy(ActorCriticPolicy):
    """A Gaussian policy whose mean is the candidate's output itself."""

    def __init__(
        self, *spaces_and_schedule: Any, networks: _ActorAndCritic, **options: Any
    ) -> None:
        self._networks = [
            networks
        ]  # In a list, as a module cannot be assigned before its parent's.
        super().__init__(*spaces_and_schedule, ortho_init=False, **options)
        self.action_net = torch.nn.Identity()
        torch.nn.init.zeros_(self.value_net.weight)
        torch.nn.init.ones_(self.value_net.bias)  # The old policy's value.
        self.optimizer = torch.optim.Adam(self.parameters(), eps=1e-5)

    def _build_mlp_extractor(self) -> None:
        (self.mlp_extractor,) = self._networks


class PpoLearner:
    """Holds the candidate's weights, a critic and their optimizer. ``period`` is a tick's, in s."""

    def __init__(
        self, candidate: Candidate, action_unit: Floats, situation_width: int, period: float
    ) -> None:
        self.graph = TorchGraph(candidate)
        self._action_unit = action_unit
        self._progress = 0.0
        self._ppo = ppo = PPO(
            _GraphPolicy,
            env=None,
            learning_rate=lambda _: float(np.interp(self._progress, (0, 1), LEARNING_RATES)),
            n_epochs=EPOCHS,
            gamma=math.exp(-period / DISCOUNT_TIME),
            gae_lambda=math.exp(-period / ADVANTAGE_TIME),
            target_kl=TARGET_KL,
            policy_kwargs={
                "networks": _ActorAndCritic(self.graph, action_unit, situation_width),
                "log_std_init": math.log(INITIAL_SIGMA),
            },
            device="cpu",
            _init_setup_model=False,
        )
        width = sum(candidate.features.values()) + situation_width
        ppo.observation_space = Box(-np.inf, np.inf, (width,))
        ppo.action_space = Box(-np.inf, np.inf, action_unit.shape)
        ppo.n_envs = 1
        ppo._setup_model()
        ppo.set_logger(Logger(None, []))
        self.module, self.optimizer = ppo.policy, ppo.policy.optimizer

    @property
    def sigma(self) -> Floats:
        """(actions,): the standard deviation of exploration, in the network's own units."""
        return np.asarray(self.module.log_std.detach().exp().numpy() * self._action_unit)

    def update(self, episodes: Sequence[Experience], progress: float) -> None:
        """Learn from episodes that ran with the present weights. ``progress`` runs from 0 to 1."""
        ppo = self._ppo
        self._progress = progress
        ppo.rollout_buffer = self._buffer(episodes)
        ppo.batch_size = math.ceil(ppo.rollout_buffer.buffer_size / MINIBATCHES)
        ppo.train()

    def _buffer(self, episodes: Sequence[Experience]) -> Any:
        """The episodes end to end, as the library would collect them from one environment."""
        ppo = self._ppo
        observations = np.vstack([np.hstack([e.features, e.situations]) for e in episodes])
        actions = (np.vstack([e.actions for e in episodes]) / self._action_unit).astype(np.float32)
        with torch.no_grad():
            values, log_probs, _ = self.module.evaluate_actions(
                torch.from_numpy(observations), torch.from_numpy(actions)
            )
        buffer = RolloutBuffer(
            len(actions), ppo.observation_space, ppo.action_space, "cpu", ppo.gae_lambda, ppo.gamma
        )
        buffer.observations[:, 0], buffer.actions[:, 0] = observations, actions
        buffer.values[:], buffer.log_probs[:, 0] = values.numpy(), log_probs.numpy()
        # With this factor, a value is about as large as one reward.
        buffer.rewards[:, 0] = (1 - ppo.gamma) * np.concatenate([e.rewards for e in episodes])
        ends = np.cumsum([len(e.rewards) for e in episodes])
        buffer.episode_starts[[0, *ends[:-1]]] = 1
        # An episode without a fall would have gone on, worth what it was on its last tick.
        cut_off = ends[[not e.has_fallen for e in episodes]] - 1
        buffer.rewards[cut_off] += ppo.gamma * buffer.values[cut_off]
        buffer.compute_returns_and_advantage(torch.zeros(1), dones=np.ones(1, bool))
        buffer.full = True
        return buffer
