"""Comparing two folders of pictures, with one pair in memory at a time."""

import random
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from gap_monitor.io.pictures import Pixels, read_picture
from gap_monitor.tools.images import distances, pixel_metrics
from gap_monitor.tools.images.feature_sets import FeatureSets
from gap_monitor.tools.images.network import DEFAULT_NETWORK, FeatureNetwork, load_network
from gap_monitor.tools.images.pairing import Domain, Pairing, PictureFile, pair_pictures
from gap_monitor.tools.images.published import LPIPS_MAX_PIXELS, FidInception, Lpips
from gap_monitor.tools.images.results import ImageComparison, InceptionDistances, PairScores
from gap_monitor.utils.errors import InputError

#: The most files that one note names.
MAX_NAMES_IN_NOTE = 3

#: The pictures of one view: a pair, or a single one that has no partner.
Shot = dict[Domain, PictureFile]
#: Wraps the loop over the shots, as a progress bar does.
ShotProgress = Callable[[list[Shot]], Iterable[Shot]]


def compare_folders(
    sim: Path,
    real: Path,
    network_name: str | None,
    progress: ShotProgress = iter,
    *,
    lpips_backbone: str | None = None,
    inception_path: Path | None = None,
) -> ImageComparison:
    """Compare two folders, or two files. Raises ``InputError`` if nothing can be compared.

    ``network_name`` is a name on Hugging Face, a folder, or "none". With None, the default network
    is used if it can be loaded. The last two arguments add LPIPS, and FID and KID.
    """
    pairing = pair_pictures(sim, real)
    network, network_notes = _choose_network(network_name)
    inception = FidInception(inception_path) if inception_path else None
    scorer = _ShotScorer(network, Lpips(lpips_backbone) if lpips_backbone else None, inception)
    shots = _shuffled_shots(pairing, with_unpaired=bool(network or inception))
    for shot in progress(shots):
        scorer.add(shot)
    for domain, errors in scorer.read_errors.items():
        if errors and len(errors) == sum(domain in shot for shot in shots):
            raise InputError(min(errors))  # No picture in this domain's folder can be read.

    comparison = ImageComparison(
        network=network.info if network else None,
        pairs=sorted(scorer.pairs, key=lambda pair: pair.sim),
        sets=scorer.sets.distances(),
        inception=scorer.inception_distances(),
        unpaired_sim=[picture.name for picture in pairing.sim_only],
        unpaired_real=[picture.name for picture in pairing.real_only],
        other_proportions=sorted(scorer.other_proportions),
        unreadable=sorted(scorer.read_errors[Domain.SIM] + scorer.read_errors[Domain.REAL]),
        notes=[],
    )
    notes = _file_notes(pairing, comparison) + network_notes
    if network or inception:
        notes += (scorer.inception_sets if inception else scorer.sets).notes()
    if scorer.has_shrunk_for_lpips:
        notes.append(f"For LPIPS, pictures of over {LPIPS_MAX_PIXELS} pixels were shrunk to that.")
    if not (comparison.pairs or comparison.sets or comparison.inception):
        raise InputError("\n  ".join(["nothing to compare", *notes]))
    return replace(comparison, notes=notes)


def _choose_network(name: str | None) -> tuple[FeatureNetwork | None, list[str]]:
    """Load the network that ``name`` asks for, if any, and return it with notes for the user."""
    if name is None:
        try:
            network = load_network(DEFAULT_NETWORK)
        except InputError as error:
            return None, [f"No perceptual, Fréchet or kernel distance: {error}"]
    elif not name.strip():
        raise InputError("--network: give a name, a folder or none")
    elif name.lower() == "none":
        return None, []
    else:
        network = load_network(name)
    return network, network.notes


def _shuffled_shots(pairing: Pairing, *, with_unpaired: bool) -> list[Shot]:
    """The shots in a random order with a fixed seed.

    ``FeatureSets`` keeps only the first vectors that it gets, so those must be a fair sample.
    """
    shots = [{Domain.SIM: sim, Domain.REAL: real} for sim, real in pairing.pairs]
    if with_unpaired:
        shots += [{Domain.SIM: picture} for picture in pairing.sim_only]
        shots += [{Domain.REAL: picture} for picture in pairing.real_only]
    random.Random(0).shuffle(shots)
    return shots


class _ShotScorer:
    """Reads each shot, scores it if it is a pair, and adds its features to the sets."""

    def __init__(
        self, network: FeatureNetwork | None, lpips: Lpips | None, inception: FidInception | None
    ) -> None:
        self._network, self._lpips, self._inception = network, lpips, inception
        self.sets, self.inception_sets = FeatureSets(), FeatureSets()
        self.has_shrunk_for_lpips = False
        self.pairs: list[PairScores] = []
        self.other_proportions: list[str] = []
        self.read_errors: dict[Domain, list[str]] = {domain: [] for domain in Domain}

    def add(self, shot: Shot) -> None:
        sets = self.sets if self._network else self.inception_sets
        if len(shot) == 1 and not any(map(sets.has_room, shot)):
            return
        pictures = self._read(shot)
        features = {}
        if self._network:
            features = {domain: self._network.features(pictures[domain]) for domain in pictures}
            self.sets.add({domain: features[domain].vector for domain in features})
        # One at a time, since KID as published does not know of pairs.
        for domain, pixels in pictures.items():
            if self._inception and self.inception_sets.has_room(domain):
                self.inception_sets.add({domain: self._inception.features(pixels)})
        if len(pictures) < 2:
            return
        perceptual = None
        if features:
            sim, real = features[Domain.SIM], features[Domain.REAL]
            perceptual = distances.perceptual_distance(sim.layers, real.layers)
        self._score_pair(shot, pictures[Domain.SIM], pictures[Domain.REAL], perceptual)

    def inception_distances(self) -> InceptionDistances | None:
        if not (self._inception and (sets := self.inception_sets.distances())):
            return None
        return InceptionDistances(
            sha256=self._inception.sha256,
            sim=sets.sim,
            real=sets.real,
            fid=sets.frechet,
            kid=sets.kernel,
            kid_standard_error=sets.kernel_standard_error,
        )

    def _read(self, shot: Shot) -> dict[Domain, Pixels]:
        pictures = {}
        for domain, file in shot.items():
            try:
                pictures[domain] = read_picture(file.path)
            except InputError as error:
                self.read_errors[domain].append(str(error))
        return pictures

    def _score_pair(self, shot: Shot, sim: Pixels, real: Pixels, perceptual: float | None) -> None:
        name = shot[Domain.SIM].name
        same_size = pixel_metrics.at_common_size(sim, real)
        if same_size is None:
            self.other_proportions.append(f"{name} ({_size_text(sim)} and {_size_text(real)})")
            return
        scores = PairScores(
            sim=name,
            real=shot[Domain.REAL].name,
            resized=sim.shape != real.shape,
            psnr=pixel_metrics.psnr(*same_size),
            ssim=pixel_metrics.ssim(*same_size),
            perceptual=perceptual,
            lpips=self._lpips.distance(*same_size) if self._lpips else None,
        )
        is_large = same_size[0][..., 0].size > LPIPS_MAX_PIXELS
        self.has_shrunk_for_lpips |= bool(self._lpips) and is_large
        self.pairs.append(scores)


def _size_text(picture: Pixels) -> str:
    return f"{picture.shape[1]}x{picture.shape[0]}"


def _file_notes(pairing: Pairing, comparison: ImageComparison) -> list[str]:
    """One note for each way in which files were left out or treated specially."""
    resized = [pair.sim for pair in comparison.pairs if pair.resized]
    identical = [pair.sim for pair in comparison.pairs if pair.is_identical]
    tiny = [pair.sim for pair in comparison.pairs if pair.ssim is None]
    names_by_case = {
        "Unpaired in SIM": comparison.unpaired_sim,
        "Unpaired in REAL": comparison.unpaired_real,
        "Names that several files share, and that are therefore unpaired": pairing.ambiguous,
        "Files left out as unreadable": comparison.unreadable,
        "Pairs not compared, because their proportions differ": comparison.other_proportions,
        "Pairs of different size, compared at the smaller": resized,
        "Identical pairs, whose PSNR is infinite and left out": identical,
        f"Pairs under {pixel_metrics.SSIM_WINDOW} pixels a side, which have no SSIM": tiny,
    }
    notes = [
        f"{case} ({len(names)}): {_first_names(names)}"
        for case, names in names_by_case.items()
        if names
    ]
    if not pairing.pairs:
        notes.append("No pairs: a pair has the same path in both folders, but for suffix and case.")
    return notes


def _first_names(names: list[str]) -> str:
    text = "; ".join(names[:MAX_NAMES_IN_NOTE])
    return f"{text}; ..." if len(names) > MAX_NAMES_IN_NOTE else text
