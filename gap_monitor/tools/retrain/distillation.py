"""Teaching a student what a privileged teacher does, on the student's own episodes (DAgger)."""

from collections.abc import Sequence

import numpy as np
import torch

from gap_monitor.tools.retrain.candidate import Candidate
from gap_monitor.tools.retrain.experience import Experience
from gap_monitor.tools.retrain.ppo import EPOCHS, LEARNING_RATES, MINIBATCHES
from gap_monitor.tools.retrain.torch_graph import TorchGraph
from gap_monitor.utils.jit import Floats


class Student:
    """``teacher`` is the same graph as ``candidate``, with the privileged input besides."""

    def __init__(self, candidate: Candidate, teacher: TorchGraph, action_unit: Floats) -> None:
        self.module = self.graph = TorchGraph(candidate)
        self.optimizer = torch.optim.Adam(self.graph.parameters())
        self.sigma = np.zeros_like(action_unit)  # It does not explore.
        self._teacher = teacher
        self._action_unit = torch.tensor(action_unit, dtype=torch.float32)

    def copy_teacher(self) -> None:
        """Start as the teacher would act if all that it knows besides were at its mean."""
        self.graph.set_weights(self._teacher.weights())

    def update(self, episodes: Sequence[Experience], progress: float) -> None:
        features = torch.from_numpy(np.vstack([episode.features for episode in episodes]))
        privileged = torch.from_numpy(np.vstack([episode.privileged for episode in episodes]))
        with torch.no_grad():
            wanted = self._teacher(torch.hstack([features, privileged]))
        self.optimizer.param_groups[0]["lr"] = float(np.interp(progress, (0, 1), LEARNING_RATES))
        for _ in range(EPOCHS):
            for batch in torch.randperm(len(features)).chunk(MINIBATCHES):
                error = (self.graph(features[batch]) - wanted[batch]) / self._action_unit
                self.optimizer.zero_grad()
                error.square().mean().backward()
                self.optimizer.step()
