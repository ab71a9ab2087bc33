"""Which files are taken to show the same view."""

from gap_monitor.tools.images.pairing import pair_pictures


def pair_empty_files(folder, sim, real):
    for side, names in (("sim", sim), ("real", real)):
        for name in names:
            (folder / side / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / side / name).touch()
    pairing = pair_pictures(folder / "sim", folder / "real")
    return {a.name: b.name for a, b in pairing.pairs}, pairing


def test_pairs_ignore_suffix_case_and_how_accents_are_written(tmp_path):
    sim = ["Cam/A.png", "1.5.png", "caf\u00e9.png", "left/b.png"]
    real = ["cam/a.JPG", "1.5.jpg", "1.6.jpg", "cafe\u0301.png", "right/b.png"]
    pairs, pairing = pair_empty_files(tmp_path, sim, real)
    assert pairs == {sim[0]: real[0], sim[1]: real[1], sim[2]: real[3]}
    assert [picture.name for picture in pairing.sim_only] == ["left/b.png"]
    assert [picture.name for picture in pairing.real_only] == ["1.6.jpg", "right/b.png"]


def test_a_shared_name_pairs_exactly_or_not_at_all(tmp_path):
    pairs, pairing = pair_empty_files(
        tmp_path, ["a.png", "a.jpg", "b.png", "b.bmp"], ["a.png", "b.jpg"]
    )
    assert pairs == {"a.png": "a.png"}
    assert pairing.ambiguous == ["b"]
    assert (len(pairing.sim_only), len(pairing.real_only)) == (3, 1)


def test_single_files(tmp_path):
    pair_empty_files(tmp_path, ["a.png"], ["A.jpg", "b.png"])
    one = tmp_path / "sim/a.png"
    assert pair_pictures(one, tmp_path / "real/b.png").pairs[0][1].name == "b.png"
    assert pair_pictures(one, tmp_path / "real").pairs[0][1].name == "A.jpg"
