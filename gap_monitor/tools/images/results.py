"""The result of comparing two folders of pictures. The names of fields are keys in its JSON."""

from dataclasses import asdict, dataclass
from statistics import fmean, median
from typing import NamedTuple

from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.json_types import JsonObject

#: The most pairs that ``worst_pairs`` lists.
MAX_WORST_PAIRS = 10


class PairMetric(StrEnum):
    PSNR = "psnr"
    SSIM = "ssim"
    PERCEPTUAL = "perceptual"
    LPIPS = "lpips"


class MetricStatistics(NamedTuple):
    mean: float
    median: float
    min: float
    max: float


@dataclass(frozen=True, kw_only=True)
class PairScores:
    sim: str  # The picture's path below its folder.
    real: str
    resized: bool  # Whether their sizes differ, so that the larger was shrunk.
    psnr: float | None  # dB. None for identical pictures.
    ssim: float | None  # None for pictures smaller than its window.
    perceptual: float | None  # None without a network.
    lpips: float | None  # None unless it was asked for.

    @property
    def is_identical(self) -> bool:
        return self.psnr is None

    def score(self, metric: PairMetric) -> float | None:
        score: float | None = getattr(self, metric)
        return score


@dataclass(frozen=True, kw_only=True)
class SetDistances:
    """The distances between the set of simulated pictures and that of real ones, paired or not."""

    sim: int  # Pictures in the set.
    real: int
    frechet: float
    kernel: float
    kernel_standard_error: float | None  # None if a set has under 3 pictures.


@dataclass(frozen=True, kw_only=True)
class InceptionDistances:
    """The same on Inception's features, which makes them FID and KID."""

    sha256: str  # The hash of the weights file.
    sim: int  # Pictures in the set.
    real: int
    fid: float
    kid: float
    kid_standard_error: float | None


@dataclass(frozen=True, kw_only=True)
class NetworkInfo:
    """What identifies a network. Distances are comparable only if it is the same."""

    name: str
    library: str
    sha256: str  # The hash of the weights file.
    input_size: tuple[int, int]  # Width and height.
    dimensions: int  # The length of the pooled feature vector.
    layers: int  # How many layers the perceptual distance uses.


@dataclass(frozen=True, kw_only=True)
class ImageComparison:
    network: NetworkInfo | None
    pairs: list[PairScores]  # Sorted by name.
    sets: SetDistances | None  # None without a network, or with too few pictures.
    inception: InceptionDistances | None  # None without its weights, or with too few pictures.
    unpaired_sim: list[str]
    unpaired_real: list[str]
    other_proportions: list[str]  # Pairs that were not compared, with their sizes.
    unreadable: list[str]  # The error message for each file that could not be read.
    notes: list[str]  # Sentences for the user.

    def statistics(self) -> dict[PairMetric, MetricStatistics]:
        """Each metric's statistics over the pairs. A metric that no pair has is left out."""
        statistics = {}
        for metric in PairMetric:
            scores = [score for pair in self.pairs if (score := pair.score(metric)) is not None]
            if scores:
                statistics[metric] = MetricStatistics(
                    fmean(scores), median(scores), min(scores), max(scores)
                )
        return statistics

    @property
    def ranking_metric(self) -> PairMetric:
        if any(pair.lpips is not None for pair in self.pairs):
            return PairMetric.LPIPS
        return PairMetric.PERCEPTUAL if self.network else PairMetric.SSIM

    def worst_pairs(self) -> list[PairScores]:
        """The pairs that differ most by ``ranking_metric``, worst first."""
        metric = self.ranking_metric
        scores = {
            pair: score
            for pair in self.pairs
            if not pair.is_identical and (score := pair.score(metric)) is not None
        }
        is_distance = metric is not PairMetric.SSIM
        return sorted(scores, key=lambda pair: scores[pair], reverse=is_distance)[:MAX_WORST_PAIRS]

    def to_json(self) -> JsonObject:
        statistics = {metric: values._asdict() for metric, values in self.statistics().items()}
        return {
            "network": asdict(self.network) if self.network else None,
            "paired": len(self.pairs),
            "identical": sum(pair.is_identical for pair in self.pairs),
            **{metric.value: statistics.get(metric) for metric in PairMetric},
            "sets": asdict(self.sets) if self.sets else None,
            "inception": asdict(self.inception) if self.inception else None,
            "worst_by": self.ranking_metric.value,
            "worst": [asdict(pair) for pair in self.worst_pairs()],
            "pairs": [asdict(pair) for pair in self.pairs],
            "unpaired": {"sim": self.unpaired_sim, "real": self.unpaired_real},
            "other_proportions": self.other_proportions,
            "unreadable": self.unreadable,
            "notes": self.notes,
        }
