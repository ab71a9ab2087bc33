"""The ``images`` command, with a stand-in network and with small real ones."""

import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

from gap_monitor.tools.images import compare, feature_sets, network, pixel_metrics
from gap_monitor.tools.images.results import NetworkInfo
from rigs.leg import ROOT


def needs_extra(test):
    is_installed = all(map(find_spec, ("torch", "timm", "transformers")))
    reason = "needs the images extra: make test-extras"
    return pytest.mark.extras(pytest.mark.skipif(not is_installed, reason=reason)(test))


def random_picture(seed, height=48, width=64):
    noise = np.random.default_rng(seed).normal(size=(height, width, 3))
    return (128 + 350 * ndimage.gaussian_filter(noise, (2, 2, 0))).clip(0, 255).astype(np.uint8)


def noisy(picture, sigma):
    noise = np.random.default_rng(sigma).normal(0, sigma, picture.shape)
    return (picture + noise).clip(0, 255).astype(np.uint8)


def save(path, picture):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


def write_folders(count=4, sigma=10):
    for i in range(count):
        save(f"sim/{i}.png", random_picture(i))
        save(f"real/{i}.png", noisy(random_picture(i), sigma * (i + 1)))


class ColourNetwork:
    """Stands in for a network: its features are the colours."""

    def __init__(self, name):
        self.info = NetworkInfo(
            name=name, library="", sha256="", input_size=(16, 16), dimensions=3, layers=1
        )
        self.notes = []

    def features(self, picture):
        layer = pixel_metrics.resize(picture, (16, 16)).reshape(-1, 3) / 255
        return network.NetworkFeatures(layer.mean(axis=0), [layer])


@pytest.fixture
def images(tool):
    return lambda *words: tool("images", "sim", "real", *words)


@pytest.fixture
def colours(monkeypatch):
    monkeypatch.setattr(compare, "load_network", ColourNetwork)


def test_figures_and_worst_pairs(images):
    write_folders()
    save("sim/alone.png", random_picture(9))
    code, result = images("--network", "none", "--json")
    expected = [
        peak_signal_noise_ratio(random_picture(i), noisy(random_picture(i), 10 * i + 10))
        for i in range(4)
    ]
    assert (code, result["network"], result["sets"], result["paired"]) == (0, None, None, 4)
    assert result["psnr"]["mean"] == pytest.approx(np.mean(expected))
    assert [row["sim"] for row in result["worst"]] == ["3.png", "2.png", "1.png", "0.png"]
    assert result["unpaired"] == {"sim": ["alone.png"], "real": []}


def test_identical_folders(images, colours):
    write_folders(sigma=0)
    _, result = images("--json")
    assert (result["identical"], result["psnr"], result["worst"]) == (4, None, [])
    assert (result["ssim"]["min"], result["perceptual"]["max"]) == (pytest.approx(1), 0)
    assert result["sets"]["frechet"] == result["sets"]["kernel"] == 0
    assert "PSNR is infinite" in images()[1]


def test_odd_pairs_are_named_and_spoil_nothing(images):
    write_folders()
    save("real/0.png", pixel_metrics.resize(random_picture(0), (128, 96)))
    save("real/1.png", random_picture(1, 48, 48))
    Path("real/2.png").write_bytes(Path("sim/2.png").read_bytes()[:200])
    save("sim/tiny.png", random_picture(0, 6, 6))
    save("real/tiny.png", random_picture(1, 6, 6))
    _, result = images("--network", "none", "--json")
    larger, _, tiny = result["pairs"]
    assert (larger["resized"], tiny["ssim"]) == (True, None)
    assert larger["psnr"] > 35
    assert result["other_proportions"] == ["1.png (64x48 and 48x48)"]
    assert "2.png is damaged" in result["unreadable"][0]
    assert len(result["notes"]) == 4


def test_sets_need_no_pairs_and_are_bounded(images, colours, monkeypatch):
    monkeypatch.setattr(feature_sets, "MAX_SET_SIZE", 4)
    for i in range(9):
        save(f"sim/{i}.png" if i < 6 else f"real/{i}.png", random_picture(i) // (1 + i // 6))
    _, result = images("--json")
    assert (result["paired"], result["sets"]["sim"], result["sets"]["real"]) == (0, 4, 3)
    assert result["sets"]["frechet"] == pytest.approx(3 * 0.25**2, rel=0.2)
    text = images()[1]
    for words in (
        network.DEFAULT_NETWORK,
        "Unpaired: 6 simulated, 3 real",
        "biased",
        "random sample",
    ):
        assert words in text


def test_names_do_not_steer_the_terminal(images):
    write_folders()
    save("sim/\x1b[2J.png", random_picture(0))
    save("real/\x1b[2J.png", random_picture(1))
    text = images("--network", "none")[1]
    assert "?[2J.png" in text
    for picture in Path("real").iterdir():
        picture.write_text("text")
    code, error = images("--network", "none")
    assert (code, "is no picture" in error) == (2, True)
    assert "\x1b" not in text + error


def test_without_the_extra(images, monkeypatch):
    monkeypatch.setattr(network, "find_spec", lambda _: None)
    write_folders()
    code, result = images("--json")
    assert (code, result["paired"], result["perceptual"]) == (0, 4, None)
    assert 'pip install ".[images]"' in result["notes"][0]
    code, text = images("--network", network.DEFAULT_NETWORK)
    assert (code, text.count("\n"), ".[images]" in text) == (2, 1, True)


def test_nothing_to_compare(images):
    save("sim/a.png", random_picture(0))
    assert "real does not exist" in images()[1]
    Path("real").mkdir()
    assert "holds no picture" in images()[1]
    save("real/b.png", random_picture(0))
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
    write_folders(1)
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
    figures = []
    for sigma in (0, 3, 15, 15):
        write_folders(sigma=sigma)
        _, result = images("--network", "net", "--json")
        figures.append((result["perceptual"]["mean"], result["sets"]["frechet"]))
    assert result["network"]["name"] == "net"
    assert figures[0] == (0, 0)
    assert (np.diff(figures[:3], axis=0) > 0).all()
    assert figures[2] == figures[3]


@needs_extra
@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        (
            "vit",
            {"model_type": "custom", "auto_map": {"AutoModel": "custom.Model"}},
            "code is not run",
        ),
        ("vit", {"model_type": "bert"}, "not a plain encoder"),
        ("vit", {"num_hidden_layers": 3}, "do not fit"),
        ("test_vit", {"model_args": {"depth": 12}}, "do not fit"),
        ("test_vit", {"architecture": "local-dir:net"}, "has no architecture"),
    ],
)
def test_networks_that_are_refused(images, kind, change, words):
    save_network(kind)
    write_folders(1)
    config = Path("net/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    code, text = images("--network", "net")
    assert code == 2
    assert words in text


@needs_extra
def test_a_silent_hub_does_not_cost_the_other_figures(images, tmp_path):
    write_folders(1)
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
