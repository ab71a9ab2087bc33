"""LPIPS against its authors' package, and FID and KID against torch-fidelity."""

from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from gap_monitor.tools.images import published
from gap_monitor.tools.images.weights import locate_network
from gap_monitor.utils.errors import InputError

pytestmark = [
    pytest.mark.extras,
    pytest.mark.skipif(
        not all(map(find_spec, ("torchmetrics", "torch_fidelity", "lpips"))),
        reason="needs the images extra and lpips: make test-extras",
    ),
]


def photographs():
    return [data.astronaut()[40:136, 170:298], data.chelsea()[80:176, 130:258]]


def blurred(picture, sigma):
    return ndimage.gaussian_filter(picture, (sigma, sigma, 0))


def noisy(picture, sigma):
    return np.random.default_rng(0).normal(picture, sigma).clip(0, 255).astype(np.uint8)


def write_pairs(folder, pairs):
    for name, pictures in zip(("sim", "real"), zip(*pairs, strict=True), strict=True):
        (folder / name).mkdir()
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(folder / name / f"{number}.png")
    return folder / "sim", folder / "real"


@pytest.fixture(scope="module")
def backbone():
    try:
        return locate_network(published.LPIPS_BACKBONE).weights
    except InputError as error:
        pytest.skip(str(error))


@pytest.mark.filterwarnings("ignore:.*(pretrained|weights).*:UserWarning")
def test_lpips_is_its_authors_and_rises_with_blur_and_noise(backbone, tool, tmp_path):
    import lpips
    import timm
    import torch
    from safetensors.torch import load_file

    pairs = [(photo, blurred(photo, sigma)) for photo in photographs()[:1] for sigma in (1, 2, 4)]
    pairs += [(photo, noisy(photo, sigma)) for photo in photographs()[1:] for sigma in (5, 15, 45)]
    _, result = tool("images", *write_pairs(tmp_path, pairs), "--network=none", "--lpips", "--json")
    found = np.array([pair["lpips"] for pair in result["pairs"]])

    vgg = timm.create_model("vgg16")
    vgg.load_state_dict(load_file(backbone))
    authors = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    for ours, theirs in zip(authors.net.parameters(), vgg.features.parameters(), strict=True):
        ours.data = theirs.data
    with torch.no_grad():
        expected = [float(authors(*map(lpips.im2tensor, pair))) for pair in pairs]
    assert found == pytest.approx(expected, abs=1e-5)
    assert (np.diff(found.reshape(2, 3)) > 0.03).all()
    assert (result["worst_by"], result["lpips"]["max"]) == ("lpips", found.max())


def test_other_weights_never_give_lpips(tool, tmp_path):
    import torch
    from safetensors.torch import save_file

    (tmp_path / "config.json").write_text('{"architecture": "vgg16"}')
    save_file({"features.0.weight": torch.zeros(64, 3, 3, 3)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not those of timm/vgg16"):
        published.Lpips(str(tmp_path))


@pytest.fixture
def inception(monkeypatch):
    """torch-fidelity's network, with random weights in place of those that it would download."""
    import torch
    from torch_fidelity import feature_extractor_inceptionv3 as library

    torch.manual_seed(0)
    with monkeypatch.context() as patch:
        patch.setattr(library, "load_state_dict_from_url", lambda *_, **__: {})
        patch.setattr(library.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        return library.FeatureExtractorInceptionV3("inception", ["2048"])


def test_fid_and_kid_are_those_of_torch_fidelity(inception, tool, tmp_path):
    import torch
    from safetensors.torch import save_file
    from torch_fidelity.metric_kid import kid_features_to_metric

    for name, tensor in inception.state_dict().items():
        if name.endswith("running_var"):
            tensor.fill_(0.17)  # This keeps the features' size from layer to layer.
    save_file(inception.state_dict(), tmp_path / "inception.safetensors")
    crops = [photo[top : top + 48] for photo in photographs() for top in (0, 48)]
    pairs = [(crop, noisy(crop // 2, 30)) for crop in crops]
    options = "--network=none", "--json", "--inception", tmp_path / "inception.safetensors"
    _, result = tool("images", *write_pairs(tmp_path, pairs), *options)

    sim, real = (
        inception(torch.tensor(np.array(side)).permute(0, 3, 1, 2))[0].double().numpy()
        for side in zip(*pairs, strict=True)
    )
    # The covariances have the rank of the few pictures, so the formula is taken in their span.
    span = np.linalg.qr(np.vstack([sim, real]).T)[0]
    first, second = (np.cov(side @ span, rowvar=False) for side in (sim, real))
    root_trace = np.sqrt(np.linalg.eigvals(first @ second).real.clip(0)).sum()
    shift = np.square(sim.mean(axis=0) - real.mean(axis=0)).sum()
    fid = shift + np.trace(first + second) - 2 * root_trace
    assert result["inception"]["fid"] == pytest.approx(fid, rel=1e-3)
    sets = map(torch.tensor, (sim, real))
    kid = kid_features_to_metric(*sets, kid_subsets=1, kid_subset_size=len(sim), verbose=False)
    assert result["inception"]["kid"] == pytest.approx(kid["kernel_inception_distance_mean"], 1e-3)


def test_other_weights_never_give_fid(inception, tmp_path):
    import torch
    from safetensors.torch import save_file

    path, untrained = tmp_path / "weights", inception.state_dict()
    save_file(untrained, path)
    with pytest.raises(InputError, match="never been trained"):
        published.FidInception(path)
    save_file(untrained | {"fc.bias": torch.zeros(1000)}, path)
    with pytest.raises(InputError, match="not those of 2015-12-05"):
        published.FidInception(path)
    torch.save(untrained, path)
    with pytest.raises(InputError, match="in safetensors"):
        published.FidInception(path)
