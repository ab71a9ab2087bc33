"""How far a picture is from those that the policy was trained on."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.cameras.decoding import WORKING_WIDTH, subsample
from gap_monitor.checks.perception.cameras.picture_stats import AppearanceFeatures, measure_picture
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.pictures import picture_files, read_picture
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: Fewer training pictures say too little about how the features vary.
MIN_PICTURES = 10
#: The most training pictures that are read, which bounds the startup time. A larger folder is
#: sampled evenly.
MAX_PICTURES = 400
#: The outlier distance is this quantile of the training pictures' own Mahalanobis distances.
OUTLIER_QUANTILE = 0.98
#: The lower bound on the outlier distance, in sigmas, however alike the training pictures are.
MIN_OUTLIER_DISTANCE = 3.0
#: A standard deviation for each feature, whose square is added to the training covariance, since a
#: feature may not vary at all in training. A larger one makes drift in that feature harder to find.
SIGMA_FLOORS = AppearanceFeatures(
    brightness=0.03,
    contrast=0.02,
    black_level=0.03,
    white_level=0.04,
    colourfulness=0.015,
    red_against_green=0.01,
    blue_against_yellow=0.01,
    light_from_above=0.03,
    light_at_the_middle=0.03,
    fine_texture=0.15,
    coarse_texture=0.12,
    share_of_upright_edges=0.04,
)


class Drift(NamedTuple):
    distance: float  # The Mahalanobis distance from training, over the outlier distance.
    description: str  # Names the feature that differs most, such as "less fine texture".


class TrainingDistribution:
    """A Gaussian over the features of a folder's pictures. Raises ``InputError``."""

    def __init__(self, folder: Path) -> None:
        features = _read_features(folder)
        covariance = np.cov(features.T) + np.diag(np.square(SIGMA_FLOORS))
        self._mean = features.mean(axis=0)
        self._sigmas = np.sqrt(np.diag(covariance))
        self._precision = np.linalg.inv(covariance)
        distances = [self._mahalanobis(row - self._mean) for row in features]
        self._outlier_distance = max(
            MIN_OUTLIER_DISTANCE, float(np.quantile(distances, OUTLIER_QUANTILE))
        )

    def drift(self, features: AppearanceFeatures) -> Drift:
        """How far one picture's features are from the training distribution."""
        deviation = np.array(features) - self._mean
        worst = int(np.abs(deviation / self._sigmas).argmax())
        direction = "more" if deviation[worst] > 0 else "less"
        feature = AppearanceFeatures._fields[worst].replace("_", " ")
        distance = self._mahalanobis(deviation) / self._outlier_distance
        return Drift(distance, f"{direction} {feature}")

    def _mahalanobis(self, deviation: Floats) -> float:
        return float(np.sqrt(deviation @ self._precision @ deviation))


def _read_features(folder: Path) -> Floats:
    """The appearance features of a folder's pictures, of shape (pictures, features)."""
    files = picture_files(folder)
    if len(files) < MIN_PICTURES:
        raise InputError(f"training needs {MIN_PICTURES} pictures; {folder} has {len(files)}")
    stride = math.ceil(len(files) / MAX_PICTURES)
    try:
        pictures = (subsample(read_picture(file, WORKING_WIDTH)) for file in files[::stride])
        return np.array([measure_picture(picture).features for picture in pictures])
    except BadMessageError as error:
        raise InputError(f"{folder} holds {error}") from None
