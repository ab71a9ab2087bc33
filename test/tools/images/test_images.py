import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy import linalg, ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from gap_monitor.tools.images import distances, network, pixels, sets
from gap_monitor.tools.images.pairing import pair_up
from rigs.leg import ROOT

needs_extra = pytest.mark.skipif(
    not all(map(find_spec, ("torch", "timm", "transformers"))),
    reason='needs the images extra: pip install ".[images]"',
)
seeds = st.integers(0, 2**32 - 1)


def scene(seed, height=48, width=64):
    noise = np.random.default_rng(seed).normal(size=(height, width, 3))
    return (128 + 350 * ndimage.gaussian_filter(noise, (2, 2, 0))).clip(0, 255).astype(np.uint8)


def noisy(picture, sigma):
    noise = np.random.default_rng(sigma).normal(0, sigma, picture.shape)
    return (picture + noise).clip(0, 255).astype(np.uint8)


def save(path, picture):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


def folders(count=4, sigma=10):
    for i in range(count):
        save(f"sim/{i}.png", scene(i))
        save(f"real/{i}.png", noisy(scene(i), sigma * (i + 1)))


class Colours:
    """Stands in for a network: its features are the colours."""

    def __init__(self, name):
        self.about, self.notes = {"name": name}, []

    def features(self, picture):
        layer = pixels.resized(picture, (16, 16)).reshape(-1, 3) / 255
        return network.Features(layer.mean(axis=0), [layer])


@pytest.fixture
def images(tool):
    return lambda *words: tool("images", "sim", "real", *words)


@pytest.fixture
def colours(monkeypatch):
    monkeypatch.setattr(network, "load", Colours)


def paired(folder, sim, real):
    for side, names in (("sim", sim), ("real", real)):
        for name in names:
            (folder / side / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / side / name).touch()
    found = pair_up(folder / "sim", folder / "real")
    return {a.name: b.name for a, b in found.pairs}, found


def test_pairs_ignore_suffix_case_and_how_accents_are_written(tmp_path):
    sim = ["Cam/A.png", "1.5.png", "caf\u00e9.png", "left/b.png"]
    real = ["cam/a.JPG", "1.5.jpg", "1.6.jpg", "cafe\u0301.png", "right/b.png"]
    pairs, found = paired(tmp_path, sim, real)
    assert pairs == {sim[0]: real[0], sim[1]: real[1], sim[2]: real[3]}
    assert [own.name for own in found.sim_only] == ["left/b.png"]
    assert [own.name for own in found.real_only] == ["1.6.jpg", "right/b.png"]


def test_a_shared_name_pairs_exactly_or_not_at_all(tmp_path):
    pairs, found = paired(tmp_path, ["a.png", "a.jpg", "b.png", "b.bmp"], ["a.png", "b.jpg"])
    assert pairs == {"a.png": "a.png"}
    assert found.ambiguous == ["b"]
    assert (len(found.sim_only), len(found.real_only)) == (3, 1)


def test_single_files(tmp_path):
    paired(tmp_path, ["a.png"], ["A.jpg", "b.png"])
    one = tmp_path / "sim/a.png"
    assert pair_up(one, tmp_path / "real/b.png").pairs[0][1].name == "b.png"
    assert pair_up(one, tmp_path / "real").pairs[0][1].name == "A.jpg"


def assert_as_scikit_image(a, b):
    wanted = structural_similarity(a, b, data_range=255, channel_axis=-1)
    assert pixels.ssim(a, b) == pytest.approx(wanted, abs=1e-10)
    if (a == b).all():
        assert pixels.psnr(a, b) is None
    else:
        assert pixels.psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b), abs=1e-10)


@given(arrays(np.uint8, st.tuples(st.just(2), st.integers(7, 20), st.integers(7, 20), st.just(3))))
def test_psnr_and_ssim_agree_with_scikit_image(both):
    assert_as_scikit_image(*both)


@pytest.mark.parametrize("height", [47, 48, 49, 55])
def test_strips_join_without_a_seam(monkeypatch, height):
    monkeypatch.setattr(pixels, "STRIP", 400)
    assert_as_scikit_image(scene(0, height), noisy(scene(0, height), 20))


def with_moments(random, count, mean, covariance):
    white = random.normal(size=(count, len(mean)))
    white = np.linalg.qr(white - white.mean(axis=0))[0] * np.sqrt(count - 1)
    return mean + white @ np.linalg.cholesky(covariance).T


@given(seeds, st.integers(1, 12))
def test_frechet_agrees_with_its_closed_form(seed, size):
    random = np.random.default_rng(seed)
    m, n = random.normal(size=(2, size))
    a, b = (root @ root.T for root in random.normal(size=(2, size, 2 * size)))
    wanted = (m - n) @ (m - n) + np.trace(a + b - 2 * linalg.sqrtm(a @ b).real)
    found = distances.frechet(with_moments(random, 30, m, a), with_moments(random, 50, n, b))
    assert found == pytest.approx(wanted, rel=1e-9)


@given(seeds, st.integers(2, 9))
def test_frechet_with_fewer_pictures_than_dimensions(seed, count):
    x = np.random.default_rng(seed).normal(size=(count, 384))
    assert distances.frechet(x, x) == 0
    wanted = ((2 * x.mean(axis=0) + 1) ** 2).sum() + 4 * x.var(axis=0, ddof=1).sum()
    assert distances.frechet(x, 3 * x + 1) == pytest.approx(wanted, rel=1e-10)


def naive_kernel(x, y):
    """Of sets that map scenes to vectors."""

    def mean(a, b):
        return np.mean([(a[i] @ b[j] / len(a[i]) + 1) ** 3 for i in a for j in b if i != j])

    return mean(x, x) + mean(y, y) - 2 * mean(x, y)


@pytest.mark.parametrize(("n", "m", "pairs"), [(5, 7, 0), (6, 6, 6), (7, 5, 3), (3, 4, 1)])
def test_kernel_and_its_error_agree_with_plain_loops(monkeypatch, n, m, pairs):
    monkeypatch.setattr(distances, "BLOCK", 2)
    x, y = np.split(np.random.default_rng(n).normal(size=(n + m, 4)), [n])
    a, b = dict(enumerate(x)), {i + n * (i >= pairs): own for i, own in enumerate(y)}
    others = [
        naive_kernel(*({i: own[i] for i in own if i != out} for own in (a, b))) for out in a | b
    ]
    wanted = naive_kernel(a, b), np.sqrt((len(others) - 1) * np.var(others))
    assert distances.kernel(x, y, pairs) == pytest.approx(wanted)


@pytest.mark.parametrize("pairs", [0, 20])
def test_kernel_is_unbiased_and_its_error_is_its_scatter(pairs):
    draws = np.random.default_rng(0).normal(size=(300, 3, 20, 8))
    both = [
        (x, shared) if not pairs else (shared + x / 2, shared + y / 2) for x, y, shared in draws
    ]
    same = [distances.kernel(x, y, pairs)[0] for x, y in both]
    assert abs(np.mean(same)) < 3 * np.std(same) / np.sqrt(len(same))
    values, errors = np.transpose([distances.kernel(x, y + 1, pairs) for x, y in both])
    assert errors.mean() == pytest.approx(values.std(), rel=0.2)


def test_perceptual_distance_sees_directions_only():
    layer, dark = np.random.default_rng(0).normal(size=(9, 5)), np.zeros((4, 2))
    assert distances.perceptual([layer], [7 * layer]) == pytest.approx(0)
    assert distances.perceptual([layer, dark], [-layer, dark]) == pytest.approx((4 + 0) / 2)


def test_figures_and_worst_pairs(images):
    folders()
    save("sim/alone.png", scene(9))
    code, result = images("--network", "none", "--json")
    wanted = [peak_signal_noise_ratio(scene(i), noisy(scene(i), 10 * i + 10)) for i in range(4)]
    assert (code, result["network"], result["sets"], result["paired"]) == (0, None, None, 4)
    assert result["psnr"]["mean"] == pytest.approx(np.mean(wanted))
    assert [row["sim"] for row in result["worst"]] == ["3.png", "2.png", "1.png", "0.png"]
    assert result["unpaired"] == {"sim": ["alone.png"], "real": []}


def test_identical_folders(images, colours):
    folders(sigma=0)
    _, result = images("--json")
    assert (result["identical"], result["psnr"], result["worst"]) == (4, None, [])
    assert (result["ssim"]["min"], result["perceptual"]["max"]) == (pytest.approx(1), 0)
    assert result["sets"]["frechet"] == result["sets"]["kernel"] == 0
    assert "PSNR is infinite" in images()[1]


def test_odd_pairs_are_named_and_spoil_nothing(images):
    folders()
    save("real/0.png", pixels.resized(scene(0), (128, 96)))
    save("real/1.png", scene(1, 48, 48))
    Path("real/2.png").write_bytes(Path("sim/2.png").read_bytes()[:200])
    save("sim/tiny.png", scene(0, 6, 6))
    save("real/tiny.png", scene(1, 6, 6))
    _, result = images("--network", "none", "--json")
    larger, _, tiny = result["pairs"]
    assert (larger["resized"], tiny["ssim"]) == (True, None)
    assert larger["psnr"] > 35
    assert result["other_proportions"] == ["1.png (64x48 and 48x48)"]
    assert "2.png is damaged" in result["unreadable"][0]
    assert len(result["notes"]) == 4


def test_sets_need_no_pairs_and_are_bounded(images, colours, monkeypatch):
    monkeypatch.setattr(sets, "MOST_PICTURES", 4)
    for i in range(9):
        save(f"sim/{i}.png" if i < 6 else f"real/{i}.png", scene(i) // (1 + i // 6))
    _, result = images("--json")
    assert (result["paired"], result["sets"]["sim"], result["sets"]["real"]) == (0, 4, 3)
    assert result["sets"]["frechet"] == pytest.approx(3 * 0.25**2, rel=0.2)
    text = images()[1]
    for words in (network.DEFAULT, "Unpaired: 6 simulated, 3 real", "biased", "random sample"):
        assert words in text


def test_names_do_not_steer_the_terminal(images):
    folders()
    save("sim/\x1b[2J.png", scene(0))
    save("real/\x1b[2J.png", scene(1))
    text = images("--network", "none")[1]
    assert "?[2J.png" in text
    for picture in Path("real").iterdir():
        picture.write_text("text")
    code, error = images("--network", "none")
    assert (code, "is no picture" in error) == (2, True)
    assert "\x1b" not in text + error


def test_without_the_extra(images, monkeypatch):
    monkeypatch.setattr(network, "find_spec", lambda _: None)
    folders()
    code, result = images("--json")
    assert (code, result["paired"], result["perceptual"]) == (0, 4, None)
    assert 'pip install ".[images]"' in result["notes"][0]
    code, text = images("--network", network.DEFAULT)
    assert (code, text.count("\n"), ".[images]" in text) == (2, 1, True)


def test_nothing_to_compare(images):
    save("sim/a.png", scene(0))
    assert "real does not exist" in images()[1]
    Path("real").mkdir()
    assert "holds no picture" in images()[1]
    save("real/b.png", scene(0))
    code, text = images("--network", "none")
    assert (code, "No pairs" in text) == (2, True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("pickled", "has no model.safetensors"),
        ("pickled/pytorch_model.bin", "give the folder"),
        ("sim", "no config.json"),
        ("./absent", "does not exist"),
        ("resnet18", "a full name"),
        ("", "give a name"),
    ],
)
def test_networks_that_are_not_there(images, monkeypatch, name, words):
    monkeypatch.setattr(network, "find_spec", bool)
    folders(1)
    Path("pickled").mkdir()
    Path("pickled/pytorch_model.bin").touch()
    Path("pickled/config.json").write_text('{"model_type": "vit"}')
    code, text = images("--network", name)
    assert (code, text.count("\n")) == (2, 1)
    assert words in text


def save_network(kind):
    """A small one with random weights, in the folder ``net``."""
    import timm
    import torch
    import transformers as tf

    torch.manual_seed(0)
    if kind.startswith("test_"):
        timm.models._hub.save_for_hf(timm.create_model(kind), "net", safe_serialization=True)
    elif kind == "vit":
        config = tf.ViTConfig(hidden_size=24, num_hidden_layers=2, image_size=32, patch_size=8)
        tf.ViTForImageClassification(config).save_pretrained("net")
    else:
        tf.ResNetModel(tf.ResNetConfig(hidden_sizes=[8, 16], depths=[1, 1])).save_pretrained("net")


@needs_extra
@pytest.mark.parametrize("kind", ["test_resnet", "test_vit", "vit", "resnet"])
def test_networks_from_a_folder(images, kind):
    save_network(kind)
    found = []
    for sigma in (0, 3, 15, 15):
        folders(sigma=sigma)
        _, result = images("--network", "net", "--json")
        found.append((result["perceptual"]["mean"], result["sets"]["frechet"]))
    assert result["network"]["name"] == "net"
    assert found[0] == (0, 0)
    assert (np.diff(found[:3], axis=0) > 0).all()
    assert found[2] == found[3]


@needs_extra
@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        ("vit", {"model_type": "own", "auto_map": {"AutoModel": "own.Model"}}, "code is not run"),
        ("vit", {"model_type": "bert"}, "not a plain encoder"),
        ("vit", {"num_hidden_layers": 3}, "do not fit"),
        ("test_vit", {"model_args": {"depth": 12}}, "do not fit"),
        ("test_vit", {"architecture": "local-dir:net"}, "has no architecture"),
    ],
)
def test_networks_that_are_refused(images, kind, change, words):
    save_network(kind)
    folders(1)
    config = Path("net/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    code, text = images("--network", "net")
    assert code == 2
    assert words in text


@needs_extra
def test_a_silent_hub_does_not_cost_the_other_figures(images, tmp_path):
    folders(1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "HF_HOME": str(tmp_path / "empty"),
            "HF_HUB_CACHE": str(tmp_path / "empty"),
            "PYTHONPATH": str(ROOT),
        }
        words = [sys.executable, "-m", "gap_monitor", "images", "sim", "real", "--json"]
        done = subprocess.run(words, env=os.environ | hub, capture_output=True, timeout=30)
    result = json.loads(done.stdout)
    assert (done.returncode, result["paired"], result["network"]) == (0, 1, None)
    assert "cannot be reached" in result["notes"][0]
